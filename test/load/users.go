package load

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
)

// Users numbers a crowd. Its IDs are scattered like real ones, because ascending
// IDs would make every index in the store look far cheaper than it is.
type Users struct {
	First int64 // the number of user 0; crowds whose numbers do not overlap share no ID
	Count int64 // user Count is user 0 again; zero for no end
	UUID  bool  // 36 bytes in the form of a UUID, not 15 such as u-k3v9q0c1hf72m
}

var shortID = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// ID returns the ID of user n.
func (u Users) ID(n int64) string { return string(u.Append(nil, n)) }

// Append appends the ID of user n to dst.
func (u Users) Append(dst []byte, n int64) []byte {
	if u.Count > 0 {
		n %= u.Count
	}
	unique := scatter(uint64(u.First + n))
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], unique)
	if !u.UUID {
		return shortID.AppendEncode(append(dst, "u-"...), b[:8])
	}
	binary.BigEndian.PutUint64(b[8:], scatter(unique))
	dst = hex.AppendEncode(dst, b[:4])
	for _, group := range [...][]byte{b[4:6], b[6:8], b[8:10], b[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

// scatter is SplitMix64's step. It is one-to-one, so two users never collide.
func scatter(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
