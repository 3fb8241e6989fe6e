// build: go build -o $OUT $SRC
// After the go line, makes its own system calls to install a filter that kills on munmap, which a
// small Go program never makes.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

const (
	setNoNewPrivs = 38
	setModeFilter = 1
	allThreads    = 1
	killProcess   = 0x80000000
	allow         = 0x7fff0000
	calls         = 200
)

var sysSeccomp = map[string]uintptr{"amd64": 317, "arm64": 277}[runtime.GOARCH]

//go:noinline
func probed(x int) int {
	return x*3 + 1
}

func main() {
	input := bufio.NewReader(os.Stdin)
	fmt.Println("ready")
	input.ReadString('\n')
	runtime.LockOSThread()
	steps := []syscall.SockFilter{
		{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS},
		{Code: syscall.BPF_JMP | syscall.BPF_JEQ | syscall.BPF_K, K: syscall.SYS_MUNMAP, Jf: 1},
		{Code: syscall.BPF_RET | syscall.BPF_K, K: killProcess},
		{Code: syscall.BPF_RET | syscall.BPF_K, K: allow},
	}
	program := syscall.SockFprog{Len: uint16(len(steps)), Filter: &steps[0]}
	syscall.RawSyscall6(syscall.SYS_PRCTL, setNoNewPrivs, 1, 0, 0, 0, 0)
	_, _, errno := syscall.Syscall(sysSeccomp, setModeFilter, allThreads, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		fmt.Println("FAIL seccomp")
		os.Exit(1)
	}
	for i := 0; i < calls; i++ {
		probed(i)
	}
	fmt.Printf("ok entries=%d returns=%d\n", calls, calls)
	io.Copy(io.Discard, input)
}
