//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

// terminal is a shell in a tmux server of the test's own, in which belay is started.
type terminal struct {
	*world
	socket string
}

const terminalPrompt = "shell$"

func (w *world) terminal(arguments string) *terminal {
	w.t.Helper()
	testenv.Need(w.t, "tmux")
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	if err != nil {
		w.t.Fatal(err)
	}
	term := &terminal{world: w, socket: filepath.Join(dir, "s")}
	term.tmux("-u", "-f", os.DevNull, "new-session", "-d", "-x", "100", "-y", "40", "-c", w.work,
		"env", "PS1="+terminalPrompt+" ", "HISTFILE=", testenv.Need(w.t, "bash"), "--norc", "--noprofile")
	w.t.Cleanup(func() {
		pid := term.pid()
		term.tmux("kill-server")
		eventually(w.t, "belay to end with its terminal", func() bool { return terminalEnded(pid) })
		os.RemoveAll(dir)
	})
	term.tmux("set-option", "-s", "extended-keys", "on")
	term.launch(arguments)
	return term
}

func terminalEnded(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
}

func (term *terminal) launch(arguments string) {
	term.t.Helper()
	term.await(terminalPrompt)
	term.enter(fmt.Sprintf(`printf '\033[H\033[2J'; sh -c 'echo $$ >~/pid; exec "$@"' - '%s' %s`, term.binary, arguments))
	term.until("belay to start", func(screen string) bool {
		return !strings.Contains(screen, terminalPrompt) && (strings.Contains(screen, "context") || strings.Contains(screen, "/help lists"))
	})
}

func (term *terminal) pid() int {
	pid, err := strconv.Atoi(strings.TrimSpace(testenv.Read(term.t, term.home, "pid")))
	if err != nil {
		term.t.Fatal(err)
	}
	return pid
}

func (term *terminal) tmux(arguments ...string) string {
	term.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-S", term.socket}, arguments...)...)
	cmd.Env = term.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %q: %v\n%s", arguments, err, out)
	}
	return string(out)
}

func (term *terminal) keys(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }
func (term *terminal) write(text string)   { term.keys("-l", "--", text) }
func (term *terminal) enter(line string)   { term.write(line + "\r") }
func (term *terminal) screen() string      { return term.tmux("capture-pane", "-p") }

func (term *terminal) show(format string) string {
	return strings.TrimSpace(term.tmux("display-message", "-p", format))
}

func (term *terminal) paste(text string) {
	testenv.Write(term.t, term.home, "paste", text)
	term.tmux("load-buffer", filepath.Join(term.home, "paste"), ";", "paste-buffer", "-p")
}

func (term *terminal) until(what string, done func(screen string) bool) {
	term.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(term.screen()); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			term.t.Fatalf("gave up waiting for %s:\n%s", what, term.screen())
		}
	}
}

func (term *terminal) await(texts ...string) {
	term.t.Helper()
	for _, text := range texts {
		term.until(strconv.Quote(text), func(screen string) bool { return strings.Contains(screen, text) })
	}
}

// answer presses a key of the approval box, once it is no longer dim.
func (term *terminal) answer(key string) {
	term.t.Helper()
	term.until("the box to take answers", func(string) bool {
		for row := range strings.Lines(term.tmux("capture-pane", "-p", "-e")) {
			if before, _, found := strings.Cut(row, " yes"); found && strings.Contains(before, "\x1b[1m") {
				return true
			}
		}
		return strings.Contains(term.screen(), "Answer:")
	})
	term.write(key)
}

// restored checks that the shell has its terminal back as it was, and how belay ended.
func (term *terminal) restored(code int) {
	term.t.Helper()
	term.await(terminalPrompt)
	term.enter(`echo "code=$?" $(stty -a | grep -ow -e '-\?icanon' -e '-\?echo')`)
	term.await(fmt.Sprintf("code=%d icanon echo", code))
	if got := term.show("#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag}"); got != "0 0 1 1" {
		term.t.Errorf("alternate screen, mouse, cursor and wrapping are %s", got)
	}
	if got := term.show("#{pane_key_mode}"); strings.HasPrefix(got, "Ext") {
		term.t.Errorf("the key mode is %s", got)
	}
}

func (term *terminal) prompted() string {
	messages := term.last().Messages
	return messages[len(messages)-1].Text()
}

func TestTerminalApproveDenyAndResume(t *testing.T) {
	t.Parallel()
	w := newWorld(t).tools(`{"permissions": {"deny": [{"rule": "Bash(git push:*)", "reason": "Open a pull request."}]}}`)
	w.script(bash("touch approved"), bash("touch refused"), bash("git push"), bash("touch always"), mock.Turn{Text: "All **done**."})
	term := w.terminal("")
	term.enter("go")
	term.await("Run this command?", "write the workspace")
	term.paste("y")
	term.await("› y")
	if w.exists("approved") {
		t.Fatal("a paste answered")
	}
	term.answer("y")
	term.await("│ touch refused")
	term.answer("m")
	term.await("│ No:")
	term.enter("use another name")
	term.await("not approved", "is denied. Open a pull request.", "rule Bash(git push:*) (~/.belay/tools.json:1)", "│ touch always", "Always  Edit(./always)")
	term.answer("a")
	term.await("All done.")
	if !w.exists("approved") || w.exists("refused") || !w.exists("always") {
		t.Error("the wrong commands ran")
	}
	contains(t, fmt.Sprint(w.last().Results()), "use another name")

	term.keys("C-u")
	term.enter("/permissions revoke")
	term.await("Revoke an approval")
	term.keys("Enter")
	term.await("Revoked Edit(./always)")
	term.keys("C-d", "C-d")
	term.await("To resume this session: belay -r ")
	_, id, _ := strings.Cut(term.screen(), "belay -r ")
	term.restored(0)
	term.launch("-r " + strings.Fields(id)[0])
	term.await("› go", "not approved", "All done.")
	term.keys("Up", "Up")
	term.await("─\n› go\n")
}

func TestTerminalPasteCJKAndResize(t *testing.T) {
	t.Parallel()
	term := newWorld(t).script(mock.Turn{Text: strings.Repeat("漢字 and words ", 6) + "\x1b]0;taken\a\x1b[2J END"}).terminal("-q")
	term.write("日本語👍x")
	term.keys("Left", "BSpace")
	term.await("› 日本語x")
	term.until("the cursor after three wide characters", func(string) bool { return term.show("#{cursor_x}") == "8" })
	term.keys("End")
	term.paste("\n/exit\n\tsecond\n")
	term.await("  /exit", "second")
	if len(term.model.Requests()) > 0 {
		t.Fatal("a paste was sent by itself")
	}
	term.enter("third")
	term.await("␛]0;taken␇", "END")
	contains(t, term.prompted(), "日本語x\n/exit\n\tsecond\nthird")
	lacks(t, term.screen()+term.show("#{pane_title}"), "/ commands", "\ntaken")
	term.tmux("resize-window", "-x", "40", "-y", "10")
	term.await("  漢字 and words 漢字 and words 漢字\n", "END", "\n"+strings.Repeat("─", 40)+"\n› Ask", "default", "context")
}

// tmux marks a paste only with -p.
func TestTerminalUnmarkedPasteAndShiftEnter(t *testing.T) {
	t.Parallel()
	for _, front := range []string{"--tui", "--cli"} {
		w := newWorld(t).script(bash("touch pasted"), mock.Turn{Text: "Left alone."})
		term := w.terminal(front)
		term.tmux("set-buffer", "one\ntwo\n", ";", "paste-buffer")
		term.await(" one\n  two\n")
		term.keys("three", "S-Enter", "four", "Enter")
		term.await("Run this command?")
		contains(t, term.prompted(), "one\ntwo\nthree\nfour")
		if front == "--tui" {
			term.answer("y\ry\r")
			term.await("│ › y")
		} else {
			term.answer("y\r")
			term.await("Answer: y")
			term.keys("BSpace")
			term.await("Answer:\n")
		}
		term.answer("n")
		term.await("Left alone.")
		if w.exists("pasted") {
			t.Errorf("%s: a paste answered", front)
		}
	}
}

func TestTerminalPlanModeGoesBack(t *testing.T) {
	t.Parallel()
	term := newWorld(t).script(calls("ExitPlanMode", args{"plan": "1. Touch it"}), mock.Turn{Text: "Carried out."}).terminal("--permission-mode acceptEdits")
	term.keys("BTab", "BTab") // through auto
	term.await("plan ·")
	term.enter("go")
	term.await("goes on in acceptEdits mode")
	term.answer("y")
	term.await("Carried out.", "acceptEdits ·")
	for _, step := range [][2]string{{"/mode chat", "chat"}, {"/plan", "plan"}, {"/plan off", "chat"}} {
		term.enter(step[0])
		term.await(step[1] + " ·")
	}
}

func TestTerminalInterruptedQuestionIsNotApproved(t *testing.T) {
	t.Parallel()
	term := newWorld(t).script(bash("touch made")).terminal("")
	term.enter("go")
	term.await("Run this command?")
	term.keys("Escape")
	term.await("not approved", "Not run: the user interrupted.")
	if term.exists("made") {
		t.Error("the command ran")
	}
}

func TestTerminalInterrupt(t *testing.T) {
	t.Parallel()
	term := newWorld(t).script(mock.Turn{Text: "Starting, and then silent.\n", Stall: true}, bash("echo live$((6*7)); sleep 600")).terminal("-y")
	term.enter("one")
	term.await("Starting", "esc interrupts")
	term.enter("two")
	term.await("queued 1")
	term.enter("/stats")
	term.await("Turns")
	term.keys("Escape")
	term.await("Interrupted.", "─\n› two\n")
	term.keys("Enter")
	term.await("live42", "running")
	term.keys("C-c")
	term.until("the command to stop", func(screen string) bool { return strings.Count(screen, "Interrupted.") == 2 })
	term.await("Ask, or describe")
	term.keys("C-c", "C-c")
	term.restored(0)
}

func TestTerminalSuspendEditorAndSignal(t *testing.T) {
	t.Parallel()
	for _, front := range []string{"--tui", "--cli"} {
		w := newWorld(t, "edit me.sh", `printf ' and edited\r\n' >>"$1"`).script()
		w.env = append(w.env, `EDITOR=sh "edit me.sh"`)
		term := w.terminal(front)
		term.write("draft")
		term.keys("C-g")
		term.await("draft and edited")
		term.keys("C-z")
		term.restored(128 + int(syscall.SIGTSTP))
		term.enter(`printf '\033[H\033[2J'; fg`)
		term.await("draft and edited")
		term.keys("Enter")
		term.await(mock.Filler + "\n")
		contains(t, term.prompted(), "draft and edited")
		if err := syscall.Kill(term.pid(), syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		term.await("To resume")
		term.restored(130)
	}
}

func TestTerminalModesPickerAndColour(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "src/money.go", "").script()
	w.env = append(w.env, "NO_COLOR=1")
	term := w.terminal("")
	term.keys("BTab")
	term.await("acceptEdits ·")
	term.keys("C-Up")
	term.await("default ·")
	term.enter("/mode")
	term.await("Permission mode")
	term.enter("pla")
	term.await("The mode is plan.", "plan ·")
	term.enter("/vim")
	term.await("Vim keys are on.")
	term.enter("/snippet save w wrong")
	term.await("Saved.")
	term.enter("/snippet use w")
	term.await("› wrong")
	term.write(" @mon")
	term.await("▸ src/money.go")
	term.keys("Tab", "Escape")
	term.await("NORMAL")
	term.write("0cwright")
	term.await("› right @src/money.go")
	lacks(t, term.tmux("capture-pane", "-p", "-e"), "\x1b[32m", "\x1b[36m", "\x1b[38")
	contains(t, testenv.Read(t, w.belayHome, "ui.json"), `"vim": true`)
}

func TestTerminalREPL(t *testing.T) {
	t.Parallel()
	w := newWorld(t).script(bash("touch approved"), bash("touch refused"), mock.Turn{Text: "Done\x1b[2J."}, mock.Turn{Text: "Slowly, and then silent.\n", Stall: true})
	w.env = append(w.env, "BELAY_ALT_SCREEN=0")
	term := w.terminal("")
	if got := term.show("#{alternate_on} #{mouse_any_flag}"); got != "0 0" {
		t.Errorf("alternate screen and mouse are %s", got)
	}
	term.paste("日本語\nsecond\n")
	term.await("> 日本語\n  second\n")
	term.enter("third")
	term.await("Run this command?", "a: always")
	term.answer("y")
	term.await("touch approved: approved", "\ntouch refused\n")
	term.answer("abort that")
	term.await("Answer: abort that")
	term.keys("Enter")
	term.await("touch refused: not approved", "Done␛[2J.")
	contains(t, fmt.Sprint(w.last().Results()), "abort that")
	if !w.exists("approved") || w.exists("refused") {
		t.Error("the wrong commands ran")
	}
	term.enter("again")
	term.await("Slowly")
	term.keys("C-c")
	term.await("Interrupted.\n>")
	term.write("/terminal-s\t")
	term.await("> /terminal-setup")
	term.keys("C-u")
	term.enter("/mode")
	term.await("4. plan", "Number or name:")
	term.enter("4")
	term.await("\nplan>")
	term.enter("/q")
	term.restored(0)
	lacks(t, w.run(0, "sessions").stdout, "history")
	term.launch("-c")
	term.await("> 日本語\n", "touch approved: approved", "> again\n")
}

func TestTerminalSetup(t *testing.T) {
	t.Parallel()
	term := newWorld(t).script().terminal("")
	term.enter("/setup")
	term.await("gateway's URL")
	term.keys("C-c", "C-d")
	term.await("Nothing was saved.")
	term.enter("/setup")
	for _, step := range [][2]string{
		{"gateway's URL", term.model.URL}, {"Format", "anthropic-message"}, {"API key", "typed-key-0123456789"}, {"Model [", mock.Model},
	} {
		term.until(step[0], func(screen string) bool {
			rows := strings.Split(strings.TrimSpace(screen), "\n")
			return strings.Contains(rows[len(rows)-1], step[0])
		})
		term.enter(step[1])
	}
	term.await("Saved. The model is")
	contains(t, testenv.Read(t, term.belayHome, "settings.json"), "typed-key-0123456789")
	term.write("still here")
	term.await("› still here")
}

// BenchmarkTerminalFirstFrame is the time from the start of the process until its status line is drawn.
func BenchmarkTerminalFirstFrame(b *testing.B) {
	w := newWorld(b).script()
	script, times := testenv.Need(b, "script"), []float64{}
	for b.Loop() {
		// The shell's own mark leaves out the time that it takes to make a terminal.
		cmd := exec.Command(script, "-qc", fmt.Sprintf("stty rows 50 cols 160; printf @; exec '%s'", w.binary), os.DevNull)
		cmd.Dir, cmd.Env = w.work, w.env
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		screen := bufio.NewReader(out)
		_, _ = screen.ReadString('@')
		start := time.Now()
		for text := ""; !strings.Contains(text, "context"); {
			var err error
			if text, err = screen.ReadString(' '); err != nil {
				b.Fatal(err)
			}
		}
		times = append(times, time.Since(start).Seconds()*1000)
		_, _ = io.WriteString(in, "\x04\x04")
		_, _ = io.Copy(io.Discard, screen)
		if err := cmd.Wait(); err != nil {
			b.Fatal(err)
		}
	}
	slices.Sort(times)
	b.ReportMetric(times[0], "least-ms")
	b.ReportMetric(times[len(times)/2], "median-ms")
}

// BenchmarkTerminalIdle reports the processor time that an idle belay takes.
func BenchmarkTerminalIdle(b *testing.B) {
	term := newWorld(b).script().terminal("")
	term.enter("hello")
	term.await(mock.Filler + "\n")
	time.Sleep(2 * time.Second)
	used := func() (total float64) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", term.pid()))
		if len(threads) == 0 {
			testenv.Lacks(b, "/proc")
		}
		for _, path := range threads {
			ns, _ := strconv.ParseFloat(strings.Fields(testenv.Read(b, path))[0], 64)
			total += ns
		}
		return total
	}
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric((used()-before)/float64(b.N), "cpu-ns/s")
}
