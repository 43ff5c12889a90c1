// The assembly code of these hashes uses the frame pointer as a register on x86-64.
package main

import (
	"crypto/md5"
	"crypto/sha256"
	"os"
)

//go:noinline
func digest(data []byte) byte { return md5.Sum(data)[0] ^ sha256.Sum256(data)[0] }

func main() {
	data := make([]byte, 1<<20)
	for range 40 {
		data[0] = digest(data)
	}
	os.Exit(0)
}
