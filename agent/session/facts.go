package session

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
)

// facts are what compaction keeps without relying on a model's summary.
type facts struct {
	instructions, tasks, errors, permissions, files, tests, commits, sideTasks ledger
}

// ledger keeps the newest line for each key, in order of arrival.
type ledger struct {
	lines []string
	index map[string]int
}

func (l *ledger) set(key, line string) {
	l.drop(key)
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[key], l.lines = len(l.lines), append(l.lines, line)
}

func (l *ledger) drop(key string) {
	if i, ok := l.index[key]; ok {
		l.lines[i] = ""
	}
}

var (
	testCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(test|tests|pytest|unittest|jest|vitest|mocha|rspec|ctest|nextest|tox|check|verify)\b`)
	})
	commitLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\[[^\]\n]+ [0-9a-f]{7,64}\] .*`) })
)

func gather(blocks []*Block, todos []call.Todo) *facts {
	f := &facts{}
	for _, b := range blocks {
		switch {
		case b.State == Removed:
		case b.Entry.Kind == KindPrompt && len(b.Entry.Message.Blocks) > 0:
			sent := b.Entry.Message.Blocks[0].Text // of a slash command, its body rather than its name
			f.instructions.set(sent, sent)
		case b.Entry.Kind == KindReturn:
			f.sideTasks.set(b.Entry.Text, b.Entry.Message.Text())
		default:
			for _, x := range b.Exchanges() {
				f.note(x)
			}
		}
	}
	for _, todo := range todos {
		f.tasks.set(todo.Content, "["+todo.Status+"] "+todo.Content)
	}
	return f
}

func (f *facts) note(x Exchange) {
	subject, o := x.Subject(), x.Outcome
	key := x.Call.Name + " " + subject
	what := Headline(key, 160)
	ending := func() string {
		return Headline(Clip(o.Result.Text, 240, " … "), 250)
	}
	if o.Denied {
		f.permissions.set(key, "denied: "+what+": "+ending())
		return
	}
	if o.Decision == policy.Ask {
		f.permissions.set(key, "approved: "+what)
	}
	for _, path := range o.Changed {
		f.files.set(path, path)
	}
	if o.Diff != "" && len(o.Changed) == 0 { // a file that checkpoints leave out
		f.files.set(subject, subject)
	}
	verdict := "passed: "
	if f.errors.drop(key); o.Result.IsError {
		verdict = "failed: "
		f.errors.set(key, what+": "+ending())
	}
	if x.Call.Name != "Bash" {
		return
	}
	if testCommand().MatchString(what) {
		f.tests.set(key, verdict+what+": "+ending())
	}
	if strings.Contains(subject, "git") {
		for _, line := range commitLine().FindAllString(o.Result.Text, -1) {
			f.commits.set(line, Headline(line, 120))
		}
	}
}

// text writes the facts in about limit bytes. Short sections leave their room to the long ones.
func (f *facts) text(limit int) string {
	type section struct {
		title string
		lines []string
		size  int
	}
	var sections []*section
	add := func(title string, l ledger) {
		if lines := slices.DeleteFunc(l.lines, func(line string) bool { return line == "" }); len(lines) > 0 {
			sections = append(sections, &section{title, lines, len(strings.Join(lines, "\n- "))})
		}
	}
	add("The user's instructions, oldest first", f.instructions)
	add("Task list", f.tasks)
	add("Unresolved errors", f.errors)
	add("Permission decisions", f.permissions)
	add("Files written", f.files)
	add("Test results", f.tests)
	add("Commits", f.commits)
	add("Side tasks", f.sideTasks)

	for i, s := range slices.SortedStableFunc(slices.Values(sections), func(a, b *section) int { return a.size - b.size }) {
		if share := limit / (len(sections) - i); s.size > share {
			s.lines, s.size = shorten(s.lines, share), share
		}
		limit -= s.size
	}
	var text strings.Builder
	for _, s := range sections {
		text.WriteString(s.title + ":\n- " + strings.Join(s.lines, "\n- ") + "\n")
	}
	return text.String()
}

// shorten keeps the first line, which often sets the task, and as many of the newest as fit.
func shorten(lines []string, room int) []string {
	each := max(room/min(len(lines), 4), 40)
	kept := []string{Clip(lines[0], each, " … ")}
	room -= len(kept[0])
	var newest []string
	for i, line := range slices.Backward(lines[1:]) {
		line = Clip(line, each, " … ")
		if room -= len(line) + len("\n- "); room < 0 && len(newest) > 0 {
			kept = append(kept, fmt.Sprintf("(%d more; Context list shows their blocks)", i+1))
			break
		}
		newest = append(newest, line)
	}
	slices.Reverse(newest)
	return append(kept, newest...)
}
