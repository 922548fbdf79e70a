//go:build !linux

package load

import "net"

func quickExchange(socket net.Conn) exchange { return plainExchange(socket) }
