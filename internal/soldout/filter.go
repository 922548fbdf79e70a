package soldout

import "hash/maphash"

// filter is a Bloom filter of 16 bits a user, with each user's three bits in one
// word. It never misses a user that was added, and mistakes about 1% of the others.
type filter struct {
	seed  maphash.Seed
	words []uint64
}

func newFilter(users int64) *filter {
	return &filter{seed: maphash.MakeSeed(), words: make([]uint64, users/4+1)}
}

func (f *filter) place(user string) (word *uint64, bits uint64) {
	hash := maphash.String(f.seed, user)
	return &f.words[(hash>>18)%uint64(len(f.words))], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f *filter) add(user string) {
	word, bits := f.place(user)
	*word |= bits
}

func (f *filter) mayHave(user string) bool {
	word, bits := f.place(user)
	return *word&bits == bits
}
