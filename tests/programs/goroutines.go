// Goroutines that wait in the runtime's scheduler, and one whose stack must grow.
package main

func mark() {}

func produce(numbers chan int) {
	mark()
	numbers <- 1
	numbers <- 2
	mark()
}

func producer(numbers chan int, done chan bool) {
	produce(numbers)
	done <- true
}

func consume(numbers chan int) {
	<-numbers
	mark()
}

func descend(depth int) {
	if depth > 1 {
		descend(depth - 1)
	} else {
		mark()
	}
}

func main() {
	numbers, done := make(chan int), make(chan bool)
	go producer(numbers, done)
	consume(numbers)
	consume(numbers)
	<-done
	descend(1000)
	mark()
}
