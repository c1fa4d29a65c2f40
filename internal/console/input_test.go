package console

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gdamore/tcell/v3"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/tui/editor"
)

// line is a terminal that sends what the test writes, shows nothing and answers no query.
type line struct {
	*io.PipeReader
	keyboard io.Writer
}

func (line) Start() error                    { return nil }
func (line) Stop() error                     { return nil }
func (line) Drain() error                    { return nil }
func (line) NotifyResize(chan<- bool)        {}
func (line) Write(codes []byte) (int, error) { return len(codes), nil }

func (line) WindowSize() (tcell.WindowSize, error) {
	return tcell.WindowSize{Width: 80, Height: 24}, nil
}

// connect opens a screen in a bubble of synctest. Send writes its pieces with a pause after each.
func connect(t *testing.T) (events <-chan tcell.Event, send func(pause time.Duration, pieces ...string)) {
	t.Setenv("LC_ALL", "C.UTF-8")
	var l line
	l.PipeReader, l.keyboard = io.Pipe()
	screen, err := OpenScreen(l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(screen.Fini)
	return screen.EventQ(), func(pause time.Duration, pieces ...string) {
		for _, piece := range pieces {
			if _, err := io.WriteString(l.keyboard, piece); err != nil {
				t.Fatal(err)
			}
			time.Sleep(pause)
		}
	}
}

// decode gives the keys, and the pastes in «», in what a terminal sent.
func decode(t *testing.T, pause time.Duration, pieces ...string) (got []string) {
	synctest.Test(t, func(t *testing.T) {
		events, send := connect(t)
		inputs := make(chan input, 100)
		go gather(events, func() {}, func(in input) { inputs <- in }, func(tcell.Event) {})
		send(pause, pieces...)
		for time.Sleep(time.Minute); len(inputs) > 0; {
			in := <-inputs
			if in.paste != "" {
				in.keys = append(in.keys, stroke{key: editor.Key("«" + in.paste + "»")})
			}
			for _, s := range slices.Concat(in.keys, in.after) {
				got = append(got, string(s.key))
			}
		}
	})
	return got
}

func TestAMuteTerminalIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if connect(t); time.Since(start) > 0 {
			t.Errorf("the screen waited %s", time.Since(start))
		}
	})
}

func TestKeysInEveryEncoding(t *testing.T) {
	for want, encodings := range map[string][]string{
		"ctrl+c":        {"\x03", "\x1b[99;5u", "\x1b[27;5;99~", "\x1b[17;29;0;1;8;1_\x1b[67;46;3;1;8;1_\x1b[67;46;3;0;8;1_"},
		"ctrl+j":        {"\n", "\x1b[106;5u"},
		"ctrl+_":        {"\x1f"},
		"enter":         {"\r", "\x1b[13u\x1b[13;1:3u", "\x1b[13;28;13;1;0;1_\x1b[13;28;13;0;0;1_"},
		"shift+enter":   {"\x1b[13;2u", "\x1b[27;2;13~", "\x1b[57441;2u\x1b[13;2u", "\x1b[13;28;13;1;16;1_"},
		"shift+tab":     {"\x1b[Z", "\x1b[9;2u", "\x1b[27;2;9~"},
		"ctrl+up":       {"\x1b[1;5A"},
		"alt+b":         {"\x1bb", "\x1b[98;3u"},
		"alt+ctrl+m":    {"\x1b\r"},
		"alt+backspace": {"\x1b\x7f"},
		"esc":           {"\x1b", "\x1b[27u"},
		"pgdn":          {"\x1b[6~"},
		"A":             {"A", "\x1b[27;2;65~", "\x1b[65;30;65;1;16;1_"},
		"語":             {"語", "\xff語"},
		"«y\n\tb\nc\n»": {"\x1b[200~y\r\tb\r\nc\n\x1b[201~", "y\r\tb\r\nc\n"},
	} {
		for _, sent := range encodings {
			if got := decode(t, 0, sent); !slices.Equal(got, []string{want}) {
				t.Errorf("%q is %q, want %q", sent, got, want)
			}
		}
	}
}

func TestTypingAndPastes(t *testing.T) {
	const ms = time.Millisecond
	long := strings.Repeat("語x", 300)
	for name, c := range map[string]struct {
		pause  time.Duration
		pieces []string
		want   string
	}{
		"fast typing":                       {20 * ms, []string{"g", "o", "\r"}, "g o enter"},
		"Enter held down":                   {15 * ms, []string{"\r", "\r"}, "enter enter"},
		"keys that a network held up":       {20 * ms, []string{"0cw\t", "\x1b[B\r"}, "0 c w tab down enter"},
		"an input method's last syllable":   {0, []string{"녕\r"}, "녕 enter"},
		"a line":                            {0, []string{"go\r"}, "g o enter"},
		"a long line":                       {0, []string{long + "\r"}, "«" + long + "» enter"},
		"lines that a script joins with LF": {0, []string{"a\nb\r"}, "a ctrl+j b enter"},
		"a command before a long line":      {0, []string{"\x15" + strings.Repeat("x", 40)}, "ctrl+u" + strings.Repeat(" x", 40)},
		"an input method's word":            {0, []string{"\x1b[0;1;101:110:116:101:114u"}, "e n t e r"},
		"a key just before a marked paste":  {0, []string{"\x1b[F\x1b[200~a\x1b[201~"}, "end «a»"},
		"two lines":                         {0, []string{"a\rb\r"}, "«a\nb\n»"},
		"a line that ends in CR LF":         {0, []string{"go\r\n"}, "«go\n»"},
		"a stall after the first line":      {30 * ms, []string{"a\r", "b\r"}, "«a\nb\n»"},
		"a break first":                     {0, []string{"\ry"}, "«\ny»"},
		"empty lines":                       {0, []string{"\r\r"}, "«\n\n»"},
		"a control key after the break":     {0, []string{"a\r\x01b\r"}, "«a\nb\n»"},
		"a paste that trickles":             {2 * ms, []string{"a", "\r", "b"}, "«a\nb»"},
		"a paste in pieces":                 {30 * ms, []string{long, "\r", "b"}, "«" + long + "\nb»"},
		"Enter after a paste":               {200 * ms, []string{"a\rb", "\r"}, "«a\nb» enter"},
		"a marked paste that stalls":        {5000 * ms, []string{"\x1b[200~a", "\r", "\x1b[201~"}, "«a\n»"},
		"a paste that holds its end mark":   {0, []string{"\x1b[200~a\x1b[201~\r\x1b[201~"}, "«a\n»"},
		"a paste whose end is lost":         {2000 * ms, []string{"\x1b[200~a\x03", "\x03", "b"}, "«a» b"},
	} {
		if got := strings.Join(decode(t, c.pause, c.pieces...), " "); got != c.want {
			t.Errorf("%s is %q, want %q", name, got, c.want)
		}
	}
}

// bare is a view with no keys of its own, on a backend that has only a status.
type bare struct {
	View
	Backend
	d *Driver
}

func (b *bare) Press(key editor.Key, when time.Time) { b.d.Press(key, when) }
func (b *bare) Status() app.Status                   { return app.Status{Mode: policy.Auto} }

func TestOnlyATypedKeyAnswers(t *testing.T) {
	for sent, answers := range map[string]bool{
		"y": true, "\x1b[121u\x1b[121;1:3u": true,
		"y\r": false, "y\n": false, "\ry": false, "yes\r": false, "\ty": false, "y\x01": false, "\x1b[200~y\x1b[201~": false,
		"my text\r": false, "y\x1b[200~a\x1b[201~": false, "y\ry\r": false, strings.Repeat("y", 40) + "\r": false, "\x1b[121;1:3u": false, "\x1b[89;21;121;0;0;1_": false,
	} {
		for _, lineAnswers := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				b := new(bare)
				b.d = New(t.Context(), b, b, Options{})
				b.d.LineAnswers = lineAnswers
				events, send := connect(t)
				b.d.Listen(events, func(tcell.Event) {})
				answered := make(chan event.Answer, 1)
				go func() { answered <- b.d.ask(t.Context(), event.Question{}) }()
				turn := func() {
					time.Sleep(time.Second)
					b.d.Drain()
				}
				turn()
				b.d.Approval().Shown()
				turn()
				send(0, sent)
				for range 3 {
					turn()
				}
				if got := len(answered) > 0; got != answers || got && (<-answered).Choice != event.Once {
					t.Errorf("%q, with answers as lines %t: answered is %t", sent, lineAnswers, got)
				}
			})
		}
	}
}

// A paste that the terminal doesn't mark can come in pieces, of which the first may be a choice's key.
func TestTheFirstKeyOfASlowPasteDoesNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := new(bare)
		b.d = New(t.Context(), b, b, Options{})
		events, send := connect(t)
		b.d.Listen(events, func(tcell.Event) {})
		answered := make(chan event.Answer, 1)
		go func() { answered <- b.d.ask(t.Context(), event.Question{}) }()
		run := func(span time.Duration) {
			for range span / time.Millisecond {
				time.Sleep(time.Millisecond)
				synctest.Wait()
				b.d.Drain()
			}
		}
		run(time.Second)
		b.d.Approval().Shown()
		run(time.Second)
		send(0, "y")
		run(2 * keyGap)
		send(0, "arn install\ryarn test\r")
		if run(time.Second); len(answered) > 0 {
			t.Fatal("the paste answered")
		}
		send(0, "y")
		if run(time.Second); len(answered) == 0 {
			t.Error("a key after the paste didn't answer")
		}
	})
}
