package soldout

import "hash/maphash"

// filter is a Bloom filter of 32 bits a user, with each user's five bits in one word.
// It never misses a user that was added, and mistakes about one other in a thousand.
type filter struct {
	seed  maphash.Seed
	words []uint64
}

func newFilter(users int64) *filter {
	return &filter{seed: maphash.MakeSeed(), words: make([]uint64, users/2+1)}
}

func (f *filter) place(user string) (word *uint64, bits uint64) {
	hash := maphash.String(f.seed, user)
	for range 5 {
		bits |= 1 << (hash & 63)
		hash >>= 6
	}
	return &f.words[hash%uint64(len(f.words))], bits
}

func (f *filter) add(user string) {
	word, bits := f.place(user)
	*word |= bits
}

func (f *filter) mayHave(user string) bool {
	word, bits := f.place(user)
	return *word&bits == bits
}
