// Inlining calls small functions from lines that have jumps of their own, 100 times over.
package main

var (
	sink, direct int
	numbers      = []int{3, 1, 4, 1, 5, 9, 2, 6}
)

func second(n int) bool    { return n%3 == 0 }
func other(n int) bool     { return numbers[n%8] > 3 }
func condition(n int) bool { return n*n < 30 }
func step(n int) int       { return n + numbers[1] }
func both(n int) bool      { return n > 20 && numbers[n%8] > 2 }
func unused(n int) int     { return n / 7 }
func effect(n int)         { sink += n }

func total(all []int) (sum int) {
	for _, n := range all {
		sum += n
	}
	return sum
}

// An interface calls these through wrappers. Len leaves no instruction of its own in its wrapper, and Last does.
type list []int

func (l list) Len() int  { return len(l) }
func (l list) Last() int { return l[len(l)-1] }

var boxed interface {
	Len() int
	Last() int
} = list(numbers)

//go:noinline
func work(n int) {
	if n%2 == 0 && second(n) {
		sink++
	}
	if n < 90 || other(n) {
		sink++
	}
	for i := 0; condition(i); i = step(i) {
		sink += i
	}
	if both(n) {
		sink++
	}
	product := unused(n)
	if sink%2 == 0 {
		sink += product
	}
	if total(numbers[:n%8]) > 10 {
		effect(n)
	}
}

func main() {
	for n := range 100 {
		work(n)
		direct += boxed.Len() + boxed.Last()
	}
}
