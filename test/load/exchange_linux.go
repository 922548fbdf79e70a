package load

import (
	"net"
	"syscall"
	"unsafe"
)

// quickExchange makes two system calls where Write and Read make three: Read tries
// the socket before it waits, and straight after a write that try always fails.
// Writing from inside the poller's read callback lets the wait come first.
func quickExchange(socket net.Conn) exchange {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return plainExchange(socket)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return plainExchange(socket)
	}
	var (
		unwritten, buffer []byte
		received          int
	)
	step := func(fd uintptr) (done bool) {
		if len(unwritten) > 0 {
			unwritten = unwritten[transfer(syscall.SYS_WRITE, fd, unwritten):]
			return len(unwritten) > 0
		}
		received = transfer(syscall.SYS_READ, fd, buffer)
		return true
	}
	plain := plainExchange(socket)
	return func(request, answer []byte) (int, error) {
		unwritten, buffer, received = request, answer, 0
		if err := raw.Read(step); err != nil {
			return 0, err
		}
		// Whatever is unusual (a short write, an error, an early wake-up, the end of
		// the stream) is met again, and reported, by the standard calls.
		switch {
		case len(unwritten) > 0:
			return plain(unwritten, answer)
		case received == 0:
			return socket.Read(answer)
		}
		return received, nil
	}
}

// transfer returns the bytes moved, or 0 on any error. The socket never blocks, so
// the scheduler need not be told, which spares it from handing off the thread.
func transfer(call, fd uintptr, p []byte) int {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
	if errno != 0 {
		return 0
	}
	return int(n)
}
