package shellparse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (c *command) redirects(list []*syntax.Redirect) {
	for _, r := range list {
		if r.N != nil && !madeOf(r.N.Value, digits) {
			c.w.hide("a redirect that assigns a descriptor to a variable")
		}
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			c.feed(r, c.heredoc(r), true)
		case syntax.WordHdoc:
			text := c.single(r.Word)
			text.text += "\n"
			c.feed(r, text, true)
		case syntax.DplIn, syntax.DplOut:
			c.duplicate(r)
		case syntax.RdrIn:
			c.feed(r, c.open(r, Read), false)
		case syntax.RdrInOut:
			c.feed(r, c.open(r, Write), false)
		default:
			c.open(r, Write)
		}
	}
}

// feed makes content the standard input, or the file of that name unless it is given.
func (c *command) feed(r *syntax.Redirect, content word, given bool) {
	stdin := &c.w.stdin
	if content.download {
		c.w.downloads++
	}
	switch {
	case r.N != nil && r.N.Value != "0":
		stdin.download = stdin.download || content.download // it may be read through /dev/fd
	case given:
		*stdin = input{text: content, given: true, download: content.download}
	default:
		*stdin = input{download: content.download || stdin.download && content.text != "/dev/null"}
	}
}

func (c *command) heredoc(r *syntax.Redirect) word {
	c.w.checkHeredoc(r)
	if r.Hdoc == nil {
		return word{}
	}
	body := literal(r.Hdoc.Lit())
	if _, quoted, _ := delimiter(r); !quoted || body.text == "" {
		e := expansion{c: c, whole: true}
		e.quoted(r.Hdoc.Parts, "$`\\")
		body = e.current()
	}
	if c.w.spend(len(body.text)) && r.Op == syntax.DashHdoc {
		var text strings.Builder
		for line := range strings.Lines(body.text) {
			text.WriteString(strings.TrimLeft(line, "\t"))
		}
		body.text, body.head = text.String(), 0
	}
	return body
}

// duplicate handles >& and <&. After >&, a word that is no descriptor is a file, and bash expands
// it a second time.
func (c *command) duplicate(r *syntax.Redirect) {
	target := r.Word.Lit()
	if madeOf(strings.TrimSuffix(target, "-"), digits) || target == "-" {
		if r.Op == syntax.DplIn || r.N != nil && r.N.Value == "0" {
			c.w.stdin = input{download: c.w.stdin.download}
		}
		return
	}
	if !madeOf(target, nameBytes+"./-") || target[0] == '-' {
		c.w.hide("a redirect whose target bash expands twice")
	}
	c.open(r, Write)
}

// open records the file of a redirect, and returns its name.
func (c *command) open(r *syntax.Redirect, access Access) (name word) {
	// No allow rule for the program may cover what the shell itself does here.
	shell := command{w: c.w, place: c.place}
	for _, name = range c.fields([]*syntax.Word{r.Word}) {
		if host, ok := socketHost(name.text); ok {
			shell.does |= network
			shell.host(word{text: host, unknown: name.unknown})
			name.download = true
			continue
		}
		shell.touch(name, Path{Access: access, Redirect: true})
	}
	c.Paths = append(c.Paths, shell.Paths...)
	if shell.does != 0 {
		shell.Paths = nil
		shell.locate(r.Pos(), r.Word.End())
		shell.emit()
	}
	return name
}

// socketHost returns the host and the port in a name for which bash opens a connection.
func socketHost(name string) (string, bool) {
	if !startsAmong(name, "/dev/tcp/ /dev/udp/") {
		return "", false
	}
	return strings.Replace(name[len("/dev/tcp/"):], "/", ":", 1), true
}
