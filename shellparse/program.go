package shellparse

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// program is one entry of the table. docs/classifier.md explains how to write one.
type program struct {
	// names lists the programs that share the entry. Commas join other names of the same one.
	names string
	does  trait
	// flags lists options as "-o,--output=write:trait". The last spelling is the canonical one. "="
	// takes a value, with an optional role; "=?" takes one only if attached, and "==" takes two.
	flags string
	// operands gives the role of each operand, and the last role repeats. The default is mention for
	// a program that runs code, else text.
	operands string
	subs     []program
	// spell rewrites spellings that are not plain synonyms of a flag.
	spell func(*invocation)
	// more does what the fields above can't say. A program's runs before its subcommand's.
	more func(*command)
}

// trait is a set of facts about a program, an option or a command.
type trait uint64

const (
	// These become the Effects of the same names.
	runsCode trait = 1 << iota
	changes
	unknownArgs
	unknownProgram
	unknownDelete
	destroys
	network
	printsSecret
	elevates
	runsDownload
	formatsDisk
	forkBomb

	hooks   // git may run hooks
	tracked // git may change tracked files
	injects // runs code that its words don't show, so that no allow pattern may match

	recursive // its operands are whole trees
	writes    // the operands that it would read are rewritten
	scripted  // an option gave what the first operand would
	dry       // it only reports what it would do
	about     // with nothing but subcommands, it prints a version or a usage
	here      // without a path it works on its folder
	revisions // the name of a git ref, whichever it is, is a harmless argument
	links     // it looks at a symlink that it lists, not at the target
	hides     // it can make bash run what the line doesn't show

	harmless // a wrapper that allow rules see through
	inShell  // a wrapper that can run a builtin
	task     // its first operand says what it runs, and belongs in a remembered rule
	narrow   // only an exact rule is remembered
	foreign  // the program or the subcommand is not in the table

	inOrder    // options end at the first operand
	singleDash // -name is one option, and the same as --name
	exact      // long options can't be abbreviated
	ownFlags   // subcommands don't take its options
	shortSubs  // subcommands can be abbreviated

	effects = hooks - 1
	// lasting are the traits that a wrapper passes on to the whole command.
	lasting = recursive - 1
	// inherited are the traits that a program passes on to its subcommands.
	inherited = singleDash | exact
)

// has reports whether t holds any of some.
func (t trait) has(some trait) bool { return t&some != 0 }

func (t trait) effects() (list []Effect) {
	for i, effect := range [...]Effect{RunsCode, Changes, UnknownArgs, UnknownProgram, UnknownDelete, Destroys,
		Network, PrintsSecret, Elevates, RunsDownload, FormatsDisk, ForkBomb} {
		if t.has(1 << i) {
			list = append(list, effect)
		}
	}
	return list
}

// flagTraits are the traits that an option can give.
func flagTraits() map[string]trait {
	return map[string]trait{
		"code": runsCode, "injects": runsCode | injects, "changes": changes, "destroys": destroys, "network": network,
		"secret": printsSecret, "unknown": unknownArgs, "recursive": recursive, "writes": writes, "scripted": scripted,
		"dry": dry, "about": about, "here": here, "hides": hides, "tracked": tracked, "links": links,
	}
}

// role says what an operand or an option's value is.
type role string

const (
	asText     role = "text"
	asList     role = "list"
	asRead     role = "read"
	asTree     role = "tree" // read with all that is in it
	asWrite    role = "write"
	asDelete   role = "delete"
	asMention  role = "mention"  // given to other code, and may be a path
	asNamed    role = "named"    // read if it is a path, as opposed to a revision or a package
	asNames    role = "names"    // a file that lists more operands
	asDir      role = "dir"      // the folder to work in
	asURL      role = "url"      // a URL or a host
	asProgram  role = "program"  // other code to run
	asShell    role = "shell"    // a line of shell to run
	asCommand  role = "command"  // the command that it wraps, with all the words that follow
	asVariable role = "variable" // a shell variable to set
)

func parseRole(name string) role {
	r := role(name)
	if !slices.Contains([]role{asText, asList, asRead, asTree, asWrite, asDelete, asMention, asNamed, asNames, asDir,
		asURL, asProgram, asShell, asCommand, asVariable}, r) {
		panic(fmt.Sprintf("bug: the program table has no role %q", name))
	}
	return r
}

type option struct {
	name     string
	values   int
	optional bool
	role     role
	does     trait
}

// entry is a program whose strings are parsed on first use.
type entry struct {
	*program
	once    sync.Once
	options map[string]*option
	long    []string // the spellings that can be abbreviated, in the table's order
	roles   []role
	below   catalog
}

// listing is one name in a catalog, with its synonyms.
type listing struct {
	*entry
	spellings string
}

// catalog finds programs, or the subcommands of one, by name.
type catalog map[string]listing

// programs is built on first use, so that it costs nothing at start-up.
var programs = sync.OnceValue(func() catalog { return newCatalog(table()) })

func table() []program {
	return slices.Concat([]program{{names: otherProgram, does: runsCode | foreign | exact}, git()},
		builtins(), wrappers(), shells(), fileTools(), textTools(), systemTools(), networkTools(), languageTools(), cloudTools())
}

// otherProgram names the entry for all that the table doesn't know. No base name has a slash.
const otherProgram = "/"

func newCatalog(table []program) catalog {
	c := make(catalog, 3*len(table))
	entries := make([]entry, len(table))
	for i := range table {
		entries[i].program = &table[i]
		for spellings := range strings.FieldsSeq(table[i].names) {
			for name := range strings.SplitSeq(spellings, ",") {
				c[name] = listing{&entries[i], spellings}
			}
		}
	}
	return c
}

func (e *entry) load() *entry {
	e.once.Do(func() {
		e.options, e.below = map[string]*option{}, newCatalog(e.subs)
		traits := flagTraits()
		for spec := range strings.FieldsSeq(e.flags) {
			e.addOption(spec, traits)
		}
		for name := range strings.FieldsSeq(e.operands) {
			e.roles = append(e.roles, parseRole(name))
		}
	})
	return e
}

func (e *entry) addOption(spec string, traits map[string]trait) {
	o := &option{role: asText}
	parts := strings.Split(spec, ":")
	for _, name := range parts[1:] {
		if traits[name] == 0 {
			panic(fmt.Sprintf("bug: the program table has no trait %q", name))
		}
		o.does |= traits[name]
	}
	spellings, value, _ := strings.Cut(parts[0], "=")
	o.values, o.optional = strings.Count(parts[0], "="), strings.HasPrefix(value, "?")
	if value = strings.TrimLeft(value, "=?"); value != "" {
		o.role = parseRole(value)
	}
	for o.name = range strings.SplitSeq(spellings, ",") {
		e.options[o.name] = o
		if strings.HasPrefix(o.name, "--") {
			e.long = append(e.long, o.name)
		}
	}
}
