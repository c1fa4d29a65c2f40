package shellparse

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// apply records what the table says of the command's program, options and operands.
func (c *command) apply() {
	if c.given.has(about) && len(c.flags) == 1 && len(c.operands) == 0 && len(c.wrapped) == 0 && (len(c.subs) == 0 || c.has("--help")) {
		return
	}
	if c.given.has(dry) {
		c.traits &^= lasting
	}
	c.traits |= c.given | c.does&recursive
	c.does |= c.traits & lasting
	if c.traits.has(hides) {
		c.w.hide(c.name + ", which can change what bash runs")
	}
	for _, f := range c.flags { // first, as the other paths start there
		if f.valued && f.option != nil && f.option.role == asDir {
			c.use(f.value, asDir)
		}
	}
	for _, f := range c.flags {
		switch {
		case !f.valued:
		case f.option == nil && c.traits.has(runsCode):
			c.mention(f.value)
		case f.option != nil && f.option.role != asDir:
			c.use(f.value, f.option.role)
		}
	}
	c.useOperands()
	if c.does.has(runsCode|changes) && (c.lost || !slices.Equal(c.dirs, []string{c.w.env.Dir})) {
		c.touch(literal("."), Path{Access: Mention, WorksIn: c.does.has(runsCode) && !c.lost})
	}
	for _, e := range c.outer {
		if e.more != nil {
			e.more(c)
		}
	}
	if c.entry.more != nil {
		c.entry.more(c)
	}
}

func (c *command) useOperands() {
	paths := 0
	for i, a := range c.operands {
		r := c.role(i)
		if r != asText {
			paths++
		}
		c.useOperand(a, r)
	}
	if paths == 0 && c.traits.has(here) {
		c.useOperand(literal("."), c.role(len(c.entry.roles)))
	}
}

func (c *command) useOperand(a word, r role) {
	if c.traits.has(writes) && (r == asRead || r == asTree || r == asMention && c.mayName(a)) {
		r = asWrite
	}
	if r == asList && c.traits.has(links) && !c.has("--dereference") {
		a = c.unfollowed(a)
	}
	switch deep := c.traits.has(recursive); {
	case deep && r == asDelete:
		c.remove(a)
	case deep && (r == asRead || r == asList || r == asWrite) && a.text != "-":
		c.tree(a, Access(r))
	default:
		c.use(a, r)
	}
}

func (c *command) use(a word, r role) {
	if a.text == "-" && (r == asRead || r == asTree || r == asMention) {
		return
	}
	switch r {
	case asList, asRead, asWrite, asDelete:
		c.path(a, Access(r))
	case asTree:
		c.tree(a, Read)
	case asMention:
		c.mention(a)
	case asNamed:
		if c.mayName(a) {
			c.tree(a, Read)
		}
	case asNames:
		c.does |= unknownArgs
		c.use(a, asRead)
	case asDir:
		c.path(a, List)
		c.place = c.moved(a, false)
	case asURL:
		c.url(a)
	case asProgram:
		c.does |= runsCode | injects
		c.mention(a)
		if name, _, _ := strings.Cut(a.text, " "); !a.unknown && name != "" {
			c.Also = append(c.Also, c.w.programs.form(literals(strings.Fields(a.text))))
		}
	case asShell:
		c.does |= runsCode | injects
		c.shellText(a)
	case asVariable:
		c.readInto(a)
	}
}

// url records the host of a URL or of user@host:path, or the file of a file: URL.
func (c *command) url(a word) {
	text := a.start()
	if len(text) >= len("file:") && strings.EqualFold(text[:len("file:")], "file:") {
		if u, err := url.Parse(text); err == nil && !a.unknown {
			c.path(literal(u.Path), Read)
		} else {
			c.does |= unknownArgs
		}
		return
	}
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text = rest
	}
	end := strings.IndexAny(text, "/?#")
	if end >= 0 {
		text = text[:end]
	}
	c.host(word{text: text[strings.LastIndexByte(text, '@')+1:], unknown: a.unknown && end < 0})
}

// host records a host, given with or without a port. Only the machine's own ports are kept.
func (c *command) host(a word) {
	name, port, _ := strings.Cut(a.text, ":")
	if inside, after, ok := strings.Cut(a.text, "]"); ok {
		name, port = strings.TrimPrefix(inside, "["), strings.TrimPrefix(after, ":")
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if a.unknown || !madeOf(name, nameBytes+".-:") {
		return
	}
	if ip, _ := netip.ParseAddr(name); madeOf(port, digits) && (name == "localhost" || ip.IsLoopback()) {
		name = net.JoinHostPort(name, port)
	}
	if c.w.spend(len(c.Hosts)) && !slices.Contains(c.Hosts, name) {
		c.Hosts = append(c.Hosts, name)
	}
}
