// Command demo is a small shop for the manual's examples to trace. It fills 1000 orders.
package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"
)

type order struct {
	id       int
	customer string
	items    int
}

func main() {
	ledger, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	customers := []string{"bakery", "garage", "bakery", "school"}
	for id := range 1000 {
		handle(&order{id: id, customer: customers[id%len(customers)], items: 1 + id%7}, ledger)
	}
}

//go:noinline
func handle(o *order, ledger *os.File) {
	if o.id%250 == 0 {
		loadRates()
	}
	fmt.Fprintf(ledger, "%s %d %x\n", o.customer, price(o), sign(o))
}

// loadRates is the fault that the tutorial finds: it waits for a file that never comes.
//
//go:noinline
func loadRates() {
	if _, err := os.ReadFile("/etc/demo/rates.csv"); err != nil {
		time.Sleep(100 * time.Millisecond)
	}
}

//go:noinline
func price(o *order) int {
	cents := offers(o)
	slices.Sort(cents)
	return cents[len(cents)/2] * o.items
}

//go:noinline
func offers(o *order) []int {
	cents := make([]int, 200*o.items)
	for i := range cents {
		cents[i], _ = strconv.Atoi(strconv.Itoa(1000 + (o.id+i*7919)%9000))
	}
	return cents
}

//go:noinline
func sign(o *order) [sha256.Size]byte {
	sum := sha256.Sum256([]byte(o.customer))
	for range 1000 {
		sum = sha256.Sum256(sum[:])
	}
	return sum
}
