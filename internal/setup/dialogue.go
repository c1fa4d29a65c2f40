package setup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/connect"
)

// ErrNoAnswer means that the input ended before the questions did.
var ErrNoAnswer = errors.New("setup got no answer, and saved nothing: pass --provider, --base-url, --api-key and --model to be asked nothing")

const gateway = "custom"

// dialogue asks questions. After an error it asks no more, and err keeps the cause.
type dialogue struct {
	ctx   context.Context
	in    io.Reader
	lines *bufio.Reader
	out   io.Writer
	err   error
}

func newDialogue(ctx context.Context, in io.Reader, out io.Writer) *dialogue {
	return &dialogue{ctx: ctx, in: in, lines: bufio.NewReader(in), out: out}
}

// fill asks for the endpoint, the key and the model, offering what is known already.
func (d *dialogue) fill(flags *config.Flags) error {
	known := func() providers.Endpoint {
		cfg, err := config.Load(*flags)
		if err != nil {
			d.err = cmp.Or(d.err, err)
			return providers.Endpoint{}
		}
		e, _ := cfg.Endpoint("") // what is missing is about to be asked for
		return e
	}
	var names []string
	for _, p := range providers.Presets() {
		names = append(names, p.Name)
	}
	if answer := d.choose("Provider, or a gateway's URL", append(names, gateway), cmp.Or(known().Name, names[0])); strings.Contains(answer, "://") {
		flags.BaseURL = answer
	} else {
		flags.Provider = answer
	}
	preset, isPreset := providers.PresetNamed(known().Name)
	if flags.BaseURL == "" && (preset.BaseURL == "" || preset.KeyVariable == "") {
		flags.BaseURL = d.ask("Base URL", known().BaseURL)
	}
	if !isPreset && providers.FormatOf(flags.BaseURL) == "" {
		formats := []string{string(providers.Chat), string(providers.Responses), string(providers.Messages)}
		flags.Format = d.choose("Format", formats, string(known().Format))
	}
	if e := known(); !isPreset || preset.KeyVariable != "" {
		flags.APIKey = d.secret(cmp.Or(e.AuthToken, e.APIKey))
	}
	e := known()
	models := d.models(e)
	if e.Model == "" && len(models) > 0 {
		e.Model = models[0]
	}
	flags.Model = d.choose("Model", models, e.Model)
	return d.err
}

// models lists what the server offers, if that is few enough to pick from. The test that follows reports any failure.
func (d *dialogue) models(e providers.Endpoint) []string {
	const most = 30
	conn, err := connect.New(e)
	if err != nil || d.err != nil {
		return nil
	}
	defer conn.Close()
	models, _ := conn.Models(d.ctx)
	var ids []string
	for _, m := range models {
		ids = append(ids, m.ID)
	}
	if len(ids) > most {
		fmt.Fprintf(d.out, "`belay --list-models` will show all %d models.\n", len(ids))
		return nil
	}
	return ids
}

// choose takes a choice's number, or any text.
func (d *dialogue) choose(question string, choices []string, usual string) string {
	if d.err != nil {
		return ""
	}
	for i, choice := range choices {
		fmt.Fprintf(d.out, "%3d  %s\n", i+1, plain.Line(choice))
	}
	answer := d.ask(question, usual)
	if n, err := strconv.Atoi(answer); err == nil && 1 <= n && n <= len(choices) {
		return choices[n-1]
	}
	return answer
}

func (d *dialogue) ask(question, usual string) string {
	if shown := usual; shown != "" {
		if strings.Contains(shown, "://") {
			shown = config.MaskURL(shown)
		}
		question += " [" + plain.Line(shown) + "]"
	}
	return cmp.Or(d.read(question, d.line), usual)
}

// secret asks for a key without showing it. It is empty if the one in use is to stay.
func (d *dialogue) secret(current string) string {
	question := "API key"
	if current != "" {
		question += " [keep " + config.Mask(current) + "]"
	}
	file, isFile := d.in.(*os.File)
	if !isFile {
		return d.read(question, d.line)
	}
	state, err := term.GetState(int(file.Fd()))
	if err != nil {
		return d.read(question, d.line)
	}
	defer fmt.Fprintln(d.out)
	defer func() { _ = term.Restore(int(file.Fd()), state) }() // an interrupted read leaves the echo off
	return d.read(question, func() (string, error) {
		key, err := term.ReadPassword(int(file.Fd()))
		return string(key), err
	})
}

func (d *dialogue) line() (string, error) { return d.lines.ReadString('\n') }

func (d *dialogue) read(question string, get func() (string, error)) string {
	if d.err != nil {
		return ""
	}
	fmt.Fprintf(d.out, "%s: ", question)
	answers := make(chan string, 1)
	go func() {
		defer close(answers)
		if answer, err := get(); err == nil || answer != "" {
			answers <- answer
		}
	}()
	select {
	case answer, given := <-answers:
		if !given {
			d.err = ErrNoAnswer
		}
		return strings.TrimSpace(answer)
	case <-d.ctx.Done():
		d.err = d.ctx.Err()
		return ""
	}
}
