package seccomp

import (
	"cmp"
	"encoding/binary"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// Action is what a filter does with a call.
type Action uint32

// The actions, beside Fail.
const (
	Allow  Action = unix.SECCOMP_RET_ALLOW
	Notify Action = unix.SECCOMP_RET_USER_NOTIF
)

// Fail makes a call return errno without running. With 0 the call seems to succeed.
func Fail(errno unix.Errno) Action { return unix.SECCOMP_RET_ERRNO | Action(errno) }

// Case decides a call by the low 32 bits of one argument.
type Case struct {
	arg         int
	mask, value uint32
	negated     bool
	then        Action
}

// Is applies when an argument has a value.
func Is(arg int, value int64, then Action) Case {
	return Case{arg, ^uint32(0), uint32(value), false, then}
}

// IsNot applies when an argument has another value.
func IsNot(arg int, value int64, then Action) Case {
	return Case{arg, ^uint32(0), uint32(value), true, then}
}

// Masked applies when some bits of an argument have a value.
func Masked(arg int, mask, value uint32, then Action) Case {
	return Case{arg, mask, value, false, then}
}

// HasAny applies when an argument has one of some bits.
func HasAny(arg int, bits uint32, then Action) Case { return Case{arg, bits, 0, true, then} }

// Rule decides one system call: by the first case that applies, or else by Action.
type Rule struct {
	Call   int
	Cases  []Case
	Action Action
}

const (
	// lastKnown is mseal. A later call may change files in a way that no rule foresees.
	lastKnown = 462

	offsetCall, offsetArch, offsetArgs = 0, 4, 16

	load      = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	and       = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
	jump      = unix.BPF_JMP | unix.BPF_JA
	ifEqual   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	ifAtLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
	give      = unix.BPF_RET | unix.BPF_K
)

// Compile returns the filter that applies rules and allows the other calls. Calls of another
// architecture, x32 included, and those newer than lastKnown fail as unknown.
func Compile(rules []Rule) []byte {
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	unknown := unix.SockFilter{Code: give, K: uint32(Fail(unix.ENOSYS))}
	program := append([]unix.SockFilter{
		{Code: load, K: offsetArch}, {Code: ifEqual, K: arch, Jt: 1}, unknown,
		{Code: load, K: offsetCall}, {Code: ifAtLeast, K: lastKnown + 1, Jf: 1}, unknown,
	}, search(slices.SortedFunc(slices.Values(rules), func(a, b Rule) int { return cmp.Compare(a.Call, b.Call) }))...)
	var code []byte
	for _, step := range program {
		code = append(binary.NativeEndian.AppendUint16(code, step.Code), step.Jt, step.Jf)
		code = binary.NativeEndian.AppendUint32(code, step.K)
	}
	return code
}

// search halves the rules, because the kernel runs a new filter for every call number.
func search(rules []Rule) (program []unix.SockFilter) {
	if len(rules) > 8 {
		half := len(rules) / 2
		lower := search(rules[:half])
		program = []unix.SockFilter{{Code: ifAtLeast, K: uint32(rules[half].Call), Jf: 1}, {Code: jump, K: uint32(len(lower))}}
		return slices.Concat(program, lower, search(rules[half:]))
	}
	for _, r := range rules {
		body := r.body()
		program = append(append(program, unix.SockFilter{Code: ifEqual, K: uint32(r.Call), Jf: uint8(len(body))}), body...)
	}
	return append(program, unix.SockFilter{Code: give, K: uint32(Allow)})
}

func (r Rule) body() (program []unix.SockFilter) {
	for _, c := range r.Cases {
		program = append(program, unix.SockFilter{Code: load, K: uint32(offsetArgs + 8*c.arg)})
		if c.mask != ^uint32(0) {
			program = append(program, unix.SockFilter{Code: and, K: c.mask})
		}
		test := unix.SockFilter{Code: ifEqual, K: c.value, Jf: 1}
		if c.negated {
			test.Jt, test.Jf = 1, 0
		}
		program = append(program, test, unix.SockFilter{Code: give, K: uint32(c.then)})
	}
	return append(program, unix.SockFilter{Code: give, K: uint32(r.Action)})
}
