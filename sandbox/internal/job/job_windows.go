package job

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	// killed is the status of a process that the job ends: that of SIGKILL elsewhere.
	killed = 137
	// patience bounds the wait for taskkill, and for a process that is stuck in a driver.
	patience = 5 * time.Second
)

// Job is a started program and all that it starts.
type Job struct {
	pid        int
	hasConsole bool

	// mu keeps the handles open, and so the process's id its own, while it is being killed.
	mu           sync.Mutex
	job, process windows.Handle
	over         bool
}

// Start runs a program with a ready-made command line. The process is created suspended and joins the
// job before its first instruction, so nothing that it starts can be outside.
func Start(path, line, dir string, env []string, stdio [3]*os.File) (*Job, error) {
	job, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("cannot make a job object for %s: %w", path, err)
	}
	j := &Job{job: job, hasConsole: slices.ContainsFunc(stdio[:], isConsole)}
	system := &syscall.SysProcAttr{CmdLine: line, CreationFlags: windows.CREATE_SUSPENDED}
	if !j.hasConsole {
		system.CreationFlags |= windows.CREATE_NO_WINDOW // With a console of its own, it can't read the user's keys.
	}
	pid, process, err := syscall.StartProcess(path, nil, &syscall.ProcAttr{
		Dir: dir, Env: env, Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()}, Sys: system,
	})
	runtime.KeepAlive(stdio)
	if err != nil {
		_ = windows.CloseHandle(job)
		return nil, fmt.Errorf("cannot start %s: %w", path, err)
	}
	j.pid, j.process = pid, windows.Handle(process)
	if err = windows.AssignProcessToJobObject(job, j.process); err == nil {
		err = resume(j.process)
	}
	if err != nil {
		_ = windows.TerminateProcess(j.process, killed)
		j.release()
		return nil, fmt.Errorf("cannot put %s in a job object: %w", path, err)
	}
	return j, nil
}

// newJob makes a job that no process may leave, and that ends them all when belay's handle closes.
func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	limits := &windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{}
	// The second flag keeps a crash from waiting on a dialog.
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
	var pinner runtime.Pinner
	pinner.Pin(limits)
	defer pinner.Unpin()
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	if err != nil {
		_ = windows.CloseHandle(job)
	}
	return job, err
}

func isConsole(f *os.File) bool {
	var mode uint32
	return windows.GetConsoleMode(windows.Handle(f.Fd()), &mode) == nil
}

// resume goes by the process, since StartProcess doesn't hand over the thread.
func resume(process windows.Handle) error {
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// Signal ends the job, unless it shares the user's console and so has had their Ctrl+C already.
func (j *Job) Signal(s os.Signal) error {
	if s != os.Interrupt || !j.hasConsole {
		j.Kill()
	}
	return nil
}

// Kill ends the tree with taskkill, and then the orphans, which only the job knows.
func (j *Job) Kill() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.over {
		return
	}
	if system, err := windows.GetSystemDirectory(); err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		taskkill := exec.CommandContext(ctx, filepath.Join(system, "taskkill.exe"), "/T", "/F", "/PID", strconv.Itoa(j.pid))
		taskkill.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
		_ = taskkill.Run() // What it misses, the job ends.
	}
	_ = windows.TerminateJobObject(j.job, killed)
}

// Wait returns the first process's status once no process is left.
func (j *Job) Wait() (int, error) {
	var code uint32
	_, err := windows.WaitForSingleObject(j.process, windows.INFINITE)
	if err == nil {
		err = windows.GetExitCodeProcess(j.process, &code)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	_ = windows.TerminateJobObject(j.job, killed)
	for deadline := time.Now().Add(patience); j.active() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	j.release()
	return int(code), err
}

// accounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.
type accounting struct {
	_      [4]int64
	_, _   uint32
	active uint32
	_      uint32
}

func (j *Job) active() uint32 {
	counts := &accounting{}
	var pinner runtime.Pinner
	pinner.Pin(counts)
	defer pinner.Unpin()
	// On failure the count stays zero, and closing the job still ends them.
	_ = windows.QueryInformationJobObject(j.job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(counts)), uint32(unsafe.Sizeof(*counts)), nil)
	return counts.active
}

func (j *Job) release() {
	j.over = true
	_ = windows.CloseHandle(j.process)
	_ = windows.CloseHandle(j.job)
}
