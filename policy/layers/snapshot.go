package layers

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay-agent/belay/internal/jsonc"
)

// Bounds on what trust is bound to, and on the text that is kept to show a diff.
const (
	maxBoundFiles = 2000
	maxBoundBytes = 256 << 20
	maxKeptText   = 512 << 10
)

// snapshot is the content that trust is bound to, by name within the workspace.
type snapshot map[string]boundFile

type boundFile struct {
	Sum string `json:"sha256"`
	// Text is empty for a file that is binary or large.
	Text string `json:"text,omitempty"`
}

func (s snapshot) same(t snapshot) bool {
	return maps.EqualFunc(s, t, func(a, b boundFile) bool { return a.Sum == b.Sum })
}

func (s snapshot) hash() string {
	h := sha256.New()
	for _, name := range sortedKeys(s) {
		fmt.Fprintf(h, "%q %s\n", name, s[name].Sum)
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

func (f boundFile) shown() string {
	if f.Text == "" && f.Sum != "" {
		return "(not shown; sha256 " + f.Sum + ")\n"
	}
	return f.Text
}

// snapshot takes in the project's policy and its scripts.
func (p *project) snapshot(workspace string) (snapshot, error) {
	for _, b := range p.parts[0].Bundles {
		for name, isFile := range map[string]bool{b.PublicKey: !b.keyInline(), b.Source: !b.remote()} {
			if !isFile {
				continue
			}
			if _, err := p.readBeside(name); err != nil {
				return nil, err
			}
		}
	}
	if len(p.content) == 0 {
		return snapshot{}, nil
	}
	return bindScripts(workspace, p.content, func(finder *scriptFinder) {
		for _, part := range p.parts {
			part.Hooks.each(func(_, _ string, hook *hookEntry) { finder.inScript(hook.Command) })
			for _, name := range sortedKeys(part.MCPServers) {
				finder.inProgram(part.MCPServers[name].words(workspace))
			}
		}
	})
}

// bindScripts makes a snapshot of the content, of the scripts that find comes upon, and of .belay/hooks,
// where scripts keep their helpers.
func bindScripts(workspace string, content map[string][]byte, find func(*scriptFinder)) (snapshot, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	b := binder{root: root, files: snapshot{}}
	for _, name := range sortedKeys(content) {
		b.bind(name, bytes.NewReader(content[name]), true)
	}
	find(newFinder(workspace, workspace, b.bindPath))
	b.bindPath(path.Join(projectName, "hooks"))
	if b.err != nil {
		return nil, harmless(fmt.Errorf("trust can't be bound to this project's scripts: %w", b.err))
	}
	return b.files, nil
}

// isGenerated reports whether a folder of this name is one that tools fill.
func isGenerated(name string) bool { return among(name, "__pycache__ node_modules .venv venv") }

// binder adds files to a snapshot until its first error.
type binder struct {
	root          *os.Root
	files         snapshot
	visited, kept int
	hashed        int64
	err           error
}

// bindPath binds a file, or all in a folder. One that is missing is left out, so that creating it is a change.
func (b *binder) bindPath(name string) {
	if _, done := b.files[name]; done || b.err != nil {
		return
	}
	if b.visited++; b.visited > maxBoundFiles {
		b.err = fmt.Errorf("they are more than %d files", maxBoundFiles)
		return
	}
	f, err := b.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if missing(err) {
		return
	} else if err != nil {
		// A link out of the workspace, as in a virtual environment, is bound to where it leads.
		target, linkErr := filepath.EvalSymlinks(filepath.Join(b.root.Name(), name))
		if inside(b.root.Name(), target) || linkErr != nil && !missing(linkErr) {
			b.err = err
		} else if linkErr == nil {
			b.bind(name, strings.NewReader("(a link to "+target+")\n"), true)
		}
		return
	}
	defer f.Close()
	switch info, err := f.Stat(); {
	case err != nil:
		b.err = err
	case info.IsDir():
		entries, _ := f.ReadDir(maxBoundFiles + 1)
		for _, entry := range entries {
			if !isGenerated(entry.Name()) {
				b.bindPath(path.Join(name, entry.Name()))
			}
		}
	case info.Mode().IsRegular():
		// A diff must not print a secret, which a link or `source .env` may name.
		link, _ := b.root.Lstat(name)
		b.bind(name, f, link != nil && link.Mode()&fs.ModeSymlink == 0 && !strings.HasPrefix(path.Base(name), ".env"))
	default:
		b.err = fmt.Errorf("%s is not an ordinary file", name)
	}
}

func (b *binder) bind(name string, content io.Reader, show bool) {
	h := sha256.New()
	content = io.TeeReader(io.LimitReader(content, maxBoundBytes-b.hashed+1), h)
	head, err := io.ReadAll(io.LimitReader(content, int64(maxKeptText-b.kept)))
	var rest int64
	if err == nil {
		rest, err = io.Copy(io.Discard, content)
	}
	if b.hashed += int64(len(head)) + rest; b.hashed > maxBoundBytes {
		err = fmt.Errorf("they are larger than %d MB", maxBoundBytes>>20)
	}
	if err != nil {
		b.err = err
		return
	}
	file := boundFile{Sum: fmt.Sprintf("%x", h.Sum(nil))}
	if text, err := jsonc.Text(head); show && rest == 0 && err == nil && !bytes.Contains(text, []byte{0}) {
		file.Text = string(text)
		b.kept += len(head)
	}
	b.files[name] = file
}

// inside reports whether path, which has no links in it, is dir or below it.
func inside(dir, path string) bool {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	name, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(name)
}
