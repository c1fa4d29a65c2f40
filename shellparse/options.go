package shellparse

import (
	"slices"
	"strings"
)

// invocation is a command's words as its program would read them.
type invocation struct {
	name string
	// synonyms are the program's other names. respelt is set when name is not as written, in case
	// or suffix, so that it may be another program.
	synonyms []string
	respelt  bool
	// entry belongs to the innermost subcommand, and outer holds those above it.
	entry *entry
	outer []*entry
	// traits holds those of the entry, and given those of the options.
	traits, given trait

	args     []word   // all after the program and its global options
	subs     []string // the subcommands, by their first names
	subEnd   int      // the index of the word after the last of them
	flags    []flag
	operands []word
	// dashes counts the operands before "--", or is -1.
	dashes  int
	wrapped []word
	// doubtful is the index of a word that was read as the first operand or a subcommand, but may be
	// the value of an unknown option.
	doubtful int
	// known counts the subcommands and operands before the first that could be anything, or is -1.
	known int
}

// flag is one use of an option.
type flag struct {
	name string
	// option is nil if the table doesn't know it.
	option *option
	value  word
	valued bool
	// global is set if it stands before the subcommand.
	global bool
}

func (v *invocation) has(names ...string) bool {
	return slices.ContainsFunc(v.flags, func(f flag) bool { return slices.Contains(names, f.name) })
}

// values returns the value of each use of an option.
func (v *invocation) values(name string) (values []word) {
	for _, f := range v.flags {
		if f.name == name && f.valued {
			values = append(values, f.value)
		}
	}
	return values
}

// value returns the value of the last use of an option.
func (v *invocation) value(name string) (word, bool) {
	values := v.values(name)
	if len(values) == 0 {
		return word{}, false
	}
	return values[len(values)-1], true
}

// imply adds flags that another spelling stands for.
func (v *invocation) imply(names ...string) {
	for _, name := range names {
		v.flags = append(v.flags, flag{name: name})
	}
}

// find looks a program up by any spelling that some system runs it by.
func (c catalog) find(name string) (found listing, canonical string) {
	if found, ok := c[name]; ok {
		return found, name
	}
	lower := strings.ToLower(name)
	for suffix := range strings.SplitSeq(".exe .cmd .bat .com", " ") {
		if trimmed, ok := strings.CutSuffix(lower, suffix); ok && trimmed != "" {
			name, lower = trimmed, trimmed
			break
		}
	}
	if found, ok := c[lower]; ok {
		return found, lower
	}
	family := strings.TrimRight(lower, digits+".") // python3.12
	if strings.HasPrefix(lower, "mkfs.") || strings.HasPrefix(lower, "newfs_") {
		family = "mkfs"
	}
	if among(family, "python pypy pip perl ruby php lua node mkfs") {
		return c[family], lower
	}
	return listing{entry: c[otherProgram].entry}, name
}

// read sorts a command's words into subcommands, flags and operands.
func (c catalog) read(words []word) invocation {
	v := invocation{args: words[1:], subEnd: 1, dashes: -1, known: -1}
	name := words[0].text
	if _, _, setting := cutSetting(words[0]); !setting {
		name = name[strings.LastIndexAny(name, separators)+1:]
	}
	if words[0].unknown && (words[0].splits || !endsKnown(words[0].text)) {
		name = ""
	}
	if sub, ok := strings.CutPrefix(name, "git-"); ok && c["git"].load().below[sub].entry != nil {
		v = c.read(slices.Concat([]word{literal("git"), literal(sub)}, words[1:]))
		v.respelt, v.subEnd, v.doubtful = true, v.subEnd-1, 0
		return v
	}
	found, canonical := c.find(name)
	v.name, v.respelt, v.entry, v.traits = canonical, canonical != name, found.load(), found.does
	if found.spellings != canonical && found.spellings != "" {
		v.synonyms = strings.Split(found.spellings, ",")
	}
	v.scan(words)
	if v.entry.spell != nil {
		v.entry.spell(&v)
	}
	return v
}

func (v *invocation) scan(words []word) {
	optionsOver, afterUnknown := false, false
	for i := 1; i < len(words) && len(v.flags) <= maxFlags; i++ {
		a := words[i]
		switch isFlag := !optionsOver && strings.HasPrefix(a.start(), "-") && a.text != "-"; {
		case isFlag && a.text == "--":
			optionsOver, afterUnknown, v.dashes = true, false, len(v.operands)
		case isFlag:
			if a.splits || a.unknown && !strings.Contains(a.start(), "=") {
				v.doubt()
			}
			i += v.option(a, words[i+1:])
			last := v.flags[len(v.flags)-1]
			afterUnknown = last.option == nil && !last.valued
		case v.role(len(v.operands)) == asCommand && !v.isSub(a):
			if v.wrapped = words[i:]; afterUnknown && v.doubtful == 0 {
				v.doubtful = i
			}
			return
		default:
			if afterUnknown && len(v.operands) == 0 && v.doubtful == 0 && (v.traits.has(foreign) || len(v.entry.subs) > 0 && !v.isSub(a)) {
				v.doubtful = i
			}
			if a.vague() && (a.splits || !strings.Contains(a.start(), "/")) {
				v.doubt()
			}
			if afterUnknown = false; !v.descend(words, i) {
				v.operands = append(v.operands, a)
				optionsOver = optionsOver || v.traits.has(inOrder)
			}
		}
	}
}

// doubt records that what follows could be anything.
func (v *invocation) doubt() {
	if v.known < 0 {
		v.known = len(v.subs) + len(v.operands)
	}
}

func (v *invocation) isSub(a word) bool {
	return len(v.operands) == 0 && v.sub(a).entry != nil
}

func (v *invocation) sub(a word) listing {
	if found, ok := v.entry.below[a.text]; ok || !v.traits.has(shortSubs) || len(a.text) < 2 {
		return found
	}
	for _, sub := range v.entry.subs {
		for name := range strings.FieldsFuncSeq(sub.names, func(r rune) bool { return r == ' ' || r == ',' }) {
			if strings.HasPrefix(name, a.text) {
				return v.entry.below[name]
			}
		}
	}
	return listing{}
}

// descend takes words[i] as a subcommand, if it is one that the table knows.
func (v *invocation) descend(words []word, i int) bool {
	if len(v.entry.subs) == 0 || len(v.operands) > 0 {
		return false
	}
	if len(v.subs) == 0 {
		v.args = words[i:]
		for j := range v.flags {
			v.flags[j].global = true
		}
	}
	found := v.sub(words[i])
	if found.entry == nil {
		v.traits |= runsCode | foreign
		return false
	}
	name, _, _ := strings.Cut(found.spellings, ",")
	v.subs, v.subEnd, v.outer = append(v.subs, name), i+1, append(v.outer, v.entry)
	v.entry, v.traits = found.load(), found.does|v.traits&inherited
	return true
}

// role returns the role of the nth operand.
func (v *invocation) role(n int) role {
	if v.given.has(scripted) {
		n++
	}
	switch roles := v.entry.roles; {
	case len(roles) > 0:
		return roles[min(n, len(roles)-1)]
	case v.traits.has(runsCode):
		return asMention
	}
	return asText
}

// lookup finds an option of the subcommand, or of what is above it.
func (v *invocation) lookup(name string) *option {
	e := v.entry
	for i := len(v.outer); ; i-- {
		if o := e.options[name]; o != nil {
			return o
		}
		if i == 0 || v.outer[i-1].does.has(ownFlags) {
			break
		}
		e = v.outer[i-1]
	}
	if len(name) > 2 && name[1] == '-' && !v.traits.has(exact) {
		for _, long := range v.entry.long {
			if strings.HasPrefix(long, name) {
				return v.entry.options[long]
			}
		}
	}
	return nil
}

// option reads one word of flags, and returns how many of the following words it took as values.
func (v *invocation) option(a word, following []word) (taken int) {
	if strings.HasPrefix(a.text, "--") || v.traits.has(singleDash) {
		name, _, attached := strings.Cut(a.text, "=")
		value := a.from(min(len(name)+1, len(a.text)))
		if v.traits.has(singleDash) && strings.HasPrefix(name, "--") {
			name = name[1:]
		}
		return v.add(name, value, attached, following)
	}
	const maxCluster = 256
	for i := 1; i < len(a.text); i++ {
		name := "-" + a.text[i:i+1]
		o := v.lookup(name)
		if rest := a.from(i + 1); o != nil && o.values > 0 || strings.HasPrefix(rest.text, "=") {
			if o == nil || v.traits.has(exact) && strings.HasPrefix(rest.text, "=") {
				rest = rest.from(1)
			}
			return v.add(name, rest, rest.text != "", following)
		}
		if i == maxCluster {
			v.doubt()
			v.given |= unknownArgs
			break
		}
		v.add(name, word{}, false, nil)
	}
	return 0
}

func (v *invocation) add(name string, value word, attached bool, following []word) (taken int) {
	f := flag{name: name, option: v.lookup(name), value: value, valued: attached}
	if o := f.option; o != nil {
		f.name = o.name
		v.given |= o.does
		if !attached && !o.optional {
			taken = min(o.values, len(following))
		}
		for _, f.value = range following[:taken] {
			if f.valued = true; f.value.splits {
				v.doubt()
				v.given |= unknownArgs // if it is empty, the next word takes its place
			}
		}
	}
	v.flags = append(v.flags, f)
	return taken
}
