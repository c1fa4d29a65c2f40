package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/belay-agent/belay/internal/outline"
	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/images"
	"github.com/belay-agent/belay/sandbox/files"
)

const (
	defaultLines  = 2000
	maxLineLength = 2000
	// maxReadSize is the size of the largest file that Read goes through to count its lines.
	maxReadSize = 1 << 30
	// maxOutline bounds an outline, and maxOutlined the file that gets one.
	maxOutline  = 4000
	maxOutlined = 4 << 20
	// maxLoaded is the size of the largest image or notebook.
	maxLoaded = 64 << 20
)

type read struct{ *Set }

func (read) Spec() providers.Tool {
	return spec("Read", "Show a file with numbered lines (2000 by default), its size and an outline. Also images and notebooks.",
		required("file_path", aString, "Absolute, or relative to the working folder, as all paths"),
		optional("offset", aNumber, "First line, from 1"), optional("limit", aNumber, "Number of lines"))
}

func (t read) Run(ctx context.Context, env Env, c call.Call) (Result, error) {
	args := c.Args.(*call.Read)
	if args.Offset < 0 || args.Limit < 0 {
		return Result{}, errors.New("offset and limit can't be negative. Lines count from 1")
	}
	g := t.guard(env)
	f, err := g.open(args.Path)
	if err != nil {
		return failed(err)
	}
	defer f.Close()
	name := g.show(f.Path)
	if f.Info.Size > maxReadSize {
		return Result{Text: fmt.Sprintf("%s has %s, too much for Read. Use Grep, or head and tail through Bash.", name, size(f.Info.Size))}, nil
	}
	hash := env.State.newHash()
	counted := &io.LimitedReader{R: io.TeeReader(f, hash), N: maxReadSize}
	in := bufio.NewReader(counted)
	p := &page{veil: veil{set: t.Set}, name: name, first: max(args.Offset, 1), limit: cmp.Or(args.Limit, defaultLines)}
	result, err := t.show(ctx, f, in, p)
	if err != nil {
		return Result{}, err
	}
	if _, err := in.Peek(1); !errors.Is(err, io.EOF) {
		return result, nil // binary, and left unread
	}
	news := env.State.saw(f.Path, version{maxReadSize - counted.N, hash.Sum64()})
	if len(p.declarations) > 0 && (news || p.first == 1) {
		result.Text += "\n[Outline: " + t.clip(strings.Join(p.declarations, "; "), maxOutline) + "]"
	}
	return result, nil
}

func (t read) show(ctx context.Context, f *files.File, in *bufio.Reader, p *page) (Result, error) {
	head, _ := in.Peek(512) // an error shows again when reading
	kind, isImage := http.DetectContentType(head), images.Is(head)
	var text io.Reader = in
	if f.Info.Size <= maxLoaded && (isImage && t.Images() || strings.EqualFold(filepath.Ext(f.Path), ".ipynb")) {
		data, err := io.ReadAll(io.LimitReader(in, maxLoaded))
		if err != nil {
			return Result{}, err
		}
		if isImage {
			return showImage(p.name, data)
		}
		if result, ok := t.showNotebook(p, data); ok {
			return result, nil
		}
		text = bytes.NewReader(data)
	} else if isImage && !t.Images() {
		return Result{Text: fmt.Sprintf("%s is an image (%s, %s), and this model doesn't take images.", p.name, kind, size(f.Info.Size))}, nil
	}
	if f.Info.Size <= maxOutlined {
		p.language = outline.For(f.Path)
	}
	err := p.read(ctx, text)
	if errors.Is(err, textfile.ErrBinary) {
		return Result{Text: fmt.Sprintf("%s is a binary file (%s, %s). Look into it with a program, through Bash.", p.name, kind, size(f.Info.Size))}, nil
	}
	if err == nil && p.first > max(p.lines, 1) {
		err = fmt.Errorf("offset %d is past the end: %s has %s", p.first, p.name, count(p.lines, "line"))
	}
	return Result{Text: p.text.String() + p.footer(f.Info.Size)}, err
}

func showImage(name string, data []byte) (Result, error) {
	image, err := images.Decode(data)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	return Result{Text: fmt.Sprintf("[%s: an image, %s]", name, size(int64(len(data)))), Images: []providers.Image{image}}, nil
}

// page collects the lines that were asked for, and the facts about the whole file.
type page struct {
	veil         veil
	name         string
	first, limit int
	language     *outline.Language

	text         strings.Builder
	shown, lines int
	declarations []string
}

func (p *page) read(ctx context.Context, in io.Reader) error {
	var scanner textfile.Scanner
	midLine := false
	for chunk := range scanner.Chunks(in, 0) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		continued := midLine
		if midLine = chunk[len(chunk)-1] != '\n'; continued {
			_, chunk, _ = bytes.Cut(chunk, []byte("\n"))
		}
		n := bytes.Count(chunk, []byte("\n"))
		if midLine && len(chunk) > 0 {
			n++
		}
		if p.veil.enter(chunk, p.lines+1); p.language == nil && (p.lines+n < p.first || p.full()) {
			p.lines += n
		} else {
			for line := range bytes.Lines(chunk) {
				p.add(line)
			}
		}
		p.veil.leave()
	}
	return scanner.Err()
}

func (p *page) full() bool { return p.shown >= p.limit || p.text.Len() >= maxResult }

func (p *page) add(line []byte) {
	if p.lines++; p.lines >= p.first && !p.full() {
		p.shown++
		fmt.Fprintf(&p.text, "%d\t%s\n", p.lines, p.veil.line(p.lines, line, maxLineLength))
	}
	if p.language != nil && len(line) < maxLineLength {
		if declared := p.language.Declaration(textfile.Line(line)); declared != "" {
			p.declarations = append(p.declarations, fmt.Sprintf("%d %s", p.lines, declared))
		}
	}
}

func (p *page) footer(fileSize int64) string {
	facts := fmt.Sprintf("[%s: %s, %s", p.name, count(p.lines, "line"), size(fileSize))
	switch last := p.first + p.shown - 1; {
	case p.lines == 0:
		return "[" + p.name + " is empty]"
	case last < p.lines:
		return fmt.Sprintf("%s. Shown: %d-%d. Go on with offset %d]", facts, p.first, last, last+1)
	}
	return facts + "]"
}
