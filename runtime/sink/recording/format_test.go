package recording

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestVarintsAreTheLibrarys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for shift := range 65 {
		for _, n := range []uint64{1 << shift, 1<<shift - 1, random.Uint64() >> shift, random.Uint64() >> shift} {
			var room [binary.MaxVarintLen64]byte
			if size, want := putVarint(&room, n), binary.AppendUvarint(nil, n); !bytes.Equal(room[:size], want) {
				t.Errorf("%#x gives % x, want % x", n, room[:size], want)
			}
		}
	}
}

func TestPackedWordsComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var words []byte
		for range random.IntN(8) {
			words = binary.LittleEndian.AppendUint64(words, random.Uint64()>>(random.IntN(2)*random.IntN(65)))
			words = append(words, make([]byte, 8*[]int{0, 0, 1, 2, 128, 129}[random.IntN(6)])...)
		}
		packed, got := pack([]byte{7}, words), make([]byte, len(words))
		if packed[0] != 7 || !unpack(got, packed[1:]) || !bytes.Equal(got, words) {
			t.Fatalf("% x came back as % x", words, got)
		}
	}
}
