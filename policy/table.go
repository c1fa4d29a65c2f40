package policy

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/shellparse"
)

// separator joins words, none of which can hold it.
const separator = "\x00"

// table is the rules in the form that the Rego reads, as data.table. An entry's Rule is an index
// into Rules, or -1 for what is built in.
type table struct {
	Rules         []Match                   `json:"-"`
	Tools         map[string][]toolEntry    `json:"tools"`
	Allow         map[string][]allowEntry   `json:"allow"`
	Restrict      map[string][]formEntry    `json:"restrict"`
	Programs      map[string][]programEntry `json:"programs"`
	Paths         map[string][]pathEntry    `json:"paths"`
	Hosts         map[string][]hostEntry    `json:"hosts"`
	Commands      []lastingEntry            `json:"commands"`
	RestrictsBash bool                      `json:"restricts_bash"`
	DisabledModes []string                  `json:"disabled_modes"`
	// RestrictStarts holds, for each entry of Restrict, the text that its program must start with.
	RestrictStarts []string `json:"restrict_starts"`
	// Guarded are the paths whose ancestors are only ever listed. Writable folders end in a slash.
	Guarded   []string `json:"guarded"`
	Writable  []string `json:"writable"`
	FoldsCase bool     `json:"folds_case"`
}

type toolEntry struct {
	Class   string `json:"class"`
	Rule    int    `json:"rule"`
	Pattern string `json:"pattern"`
}

type allowEntry struct {
	toolEntry
	Tool string `json:"tool"`
	// Wild is set for a pattern with a star in it.
	Wild bool `json:"wild"`
}

type formEntry struct {
	allowEntry
	// Over names the words that Pattern is for, after the program: "operands", "args" or "flags".
	Over string `json:"over"`
	// Flags are patterns that must each match a flag. OwnFlags is -1 if there may be further ones.
	Flags    []string `json:"flags"`
	OwnFlags int      `json:"own_flags"`
}

type programEntry struct {
	Class    string   `json:"class"`
	Rule     int      `json:"rule"`
	Tool     string   `json:"tool"`
	Operands []string `json:"operands"`
}

type pathEntry struct {
	toolEntry
	Except    string              `json:"except"`
	Access    []shellparse.Access `json:"access"`
	FilesOnly bool                `json:"files_only"`
	NamedOnly bool                `json:"named_only"`
	glob      string
}

type hostEntry struct {
	toolEntry
	// Name is the host as the rule has it.
	Name  string   `json:"name"`
	Tools []string `json:"tools"`
	Port  int      `json:"port"`
	Exact bool     `json:"exact"`
}

type lastingEntry struct {
	Key       string   `json:"key"`
	Pattern   string   `json:"pattern"`
	Variables []string `json:"variables"`
	Files     []string `json:"files"`
}

// index files each entry under one word that all it matches must contain, so that a call meets few
// of the rules. An entry with no such word goes under the empty one, which every call looks up.
type index[Entry any] struct {
	entries []Entry
	words   [][]string
}

// add takes an entry and its text, in which any of the breaks ends a word.
func (x *index[Entry]) add(entry Entry, text, breaks string) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(breaks, r) })
	x.entries = append(x.entries, entry)
	x.words = append(x.words, slices.DeleteFunc(words, isWild))
}

// build files each entry under its rarest word.
func (x *index[Entry]) build() map[string][]Entry {
	uses := map[string]int{}
	for _, words := range x.words {
		for _, word := range words {
			uses[word]++
		}
	}
	filed := map[string][]Entry{}
	for i, entry := range x.entries {
		key := ""
		for _, word := range x.words[i] {
			if key == "" || uses[word] <= uses[key] {
				key = word
			}
		}
		filed[key] = append(filed[key], entry)
	}
	return filed
}

func isWild(word string) bool { return strings.Contains(word, wildcard) }

type tableBuilder struct {
	table
	places   places
	allow    index[allowEntry]
	restrict index[formEntry]
	paths    index[pathEntry]
	hosts    index[hostEntry]
}

func (e *Engine) buildTable(p places, set *ruleSet) *table {
	b := tableBuilder{places: p, table: table{
		Tools: map[string][]toolEntry{}, Programs: map[string][]programEntry{}, Commands: []lastingEntry{},
		DisabledModes: orEmpty(e.stack.DisabledModes), Guarded: []string{p.Workspace}, FoldsCase: foldsCase,
		RestrictsBash: e.options.Cmd, // of cmd.exe, only a single plain command may run unasked
	}}
	for i, rule := range set.rules {
		b.Rules = append(b.Rules, rule.Match)
		b.addRule(toolEntry{Class: ruleClass(rule), Rule: i}, rule)
	}
	for _, name := range slices.Sorted(maps.Keys(e.stack.Tools)) {
		if tool := e.stack.Tools[name]; tool.Disabled {
			b.addTool(toolEntry{Class: "disabled", Rule: len(b.Rules)}, name, "")
			b.Rules = append(b.Rules, Match{Rule: "tools." + name, Decision: Deny, Origin: tool.Origin})
		}
	}
	// Custom Rego that looks at commands is as blind to hidden ones as a Bash rule is.
	if slices.ContainsFunc(e.stack.Rego, func(m layers.Module) bool { return strings.Contains(m.Source, "commands") }) {
		b.RestrictsBash = true
	}
	for _, rule := range e.pathRules(p, set.rules) {
		b.addRestriction(rule)
	}
	for _, lasting := range set.grants {
		if lasting.key != "" {
			b.addLasting(lasting, e.unfiltered(set, lasting.key))
		}
	}
	links := resolver{}
	for _, folder := range slices.Concat(e.wholeBase(set).Write, []string{cmp.Or(p.BelayHome, p.Workspace)}) {
		b.Writable = append(b.Writable, strings.TrimSuffix(links.real(folder), "/")+"/")
	}
	b.Allow, b.Restrict, b.Paths, b.Hosts = b.allow.build(), b.restrict.build(), b.paths.build(), b.hosts.build()
	b.RestrictStarts = orEmpty(union(b.RestrictStarts))
	built := b.table
	return &built
}

func ruleClass(r Rule) string { return string(r.Decision) + "_rule" }

func (b *tableBuilder) addRule(entry toolEntry, r Rule) {
	switch {
	case r.Tool == "Bash" || r.Tool == "Unsandboxed":
		b.addCommand(allowEntry{entry, r.Tool, r.command.prefix || slices.ContainsFunc(r.command.words, isWild)}, r)
	case r.binds() != "":
		if r.Decision == Allow {
			b.addAllowedPaths(entry, r)
		}
	case r.Tool == "Network" || r.Tool == "WebFetch" && r.Pattern != "":
		b.addHost(entry, r)
	default:
		b.addTool(entry, r.Tool, r.Pattern)
	}
}

// addTool files a rule that is matched against the tool's name and the call's subject.
func (b *tableBuilder) addTool(entry toolEntry, tool, subject string) {
	name, key := starred(tool), tool
	if call.IsMCP(tool) {
		name, key = mcpExpr(tool), "*"
		if server := mcpServer(tool); server == call.Spell(server) {
			key = strings.TrimPrefix(server, "mcp__")
		}
	}
	if strings.Contains(key, "*") {
		key = ""
	}
	entry.Pattern = "(?s)^" + name + separator
	if subject != "" {
		entry.Pattern += "(?i:" + starred(subject) + ")$"
	}
	b.Tools[key] = append(b.Tools[key], entry)
}

// mcpExpr matches a server's tools or one of them, named as the server has it or as it is offered.
func mcpExpr(tool string) string {
	parts := strings.Split(tool, "*")
	for i := range parts {
		parts[i] = call.Spell(parts[i])
	}
	names := []string{starred(tool), strings.Join(parts, ".*")}
	if server, own, ok := strings.Cut(strings.TrimPrefix(tool, "mcp__"), "__"); ok && len(parts) == 1 {
		names = append(names, call.MCPName(server, own))
	}
	return "(?:" + strings.Join(names, "|") + ")(?:__.*)?"
}

func starred(text string) string { return wild(strings.ReplaceAll(text, "*", wildcard)) }

// wild turns text with wildcards into a regular expression.
func wild(text string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(text), wildcard, ".*")
}

func (b *tableBuilder) addHost(entry toolEntry, r Rule) {
	name := strings.ReplaceAll(r.host.name, "*", wildcard)
	if r.Pattern == "" {
		name = wildcard
	}
	entry.Pattern = "(?s)^" + wild(name) + "$"
	tools := []string{"WebFetch"}
	if r.Tool == "Network" {
		tools = []string{"Network", "Bash"}
		if r.Decision != Allow {
			tools = append(tools, "WebFetch")
		}
	}
	b.hosts.add(hostEntry{entry, r.host.name, tools, r.host.port, !isWild(name)}, name, ".")
}

func (b *tableBuilder) addAllowedPaths(entry toolEntry, r Rule) {
	pattern := r.Pattern
	if pattern == "" {
		pattern = "//**"
	}
	for _, glob := range b.places.globs(pattern) {
		// Only a pattern that covers all in a folder may allow more than listing it.
		allowed := pathEntry{toolEntry: entry, Access: writing(), FilesOnly: !strings.HasSuffix(glob, "/**")}
		if r.binds() == "Read" {
			b.addPath(pathEntry{toolEntry: entry, Access: []shellparse.Access{shellparse.List}}, glob, "$", nil)
			allowed.Access = reading()
		}
		b.addPath(allowed, glob, "$", nil)
	}
}

func (b *tableBuilder) addRestriction(rule pathRule) {
	entry := pathEntry{
		Class: rule.class, Rule: rule.rule,
		Access: writing(), FilesOnly: rule.FilesOnly, NamedOnly: rule.namedOnly && rule.class != "runs_later",
		glob: fold(strings.TrimSuffix(rule.Glob, "/**")),
	}
	if rule.reads {
		entry.Access = append(append(entry.Access, reading()...), shellparse.List)
	}
	end := "(?:/|$)"
	if rule.FilesOnly {
		end = "$"
	}
	b.addPath(entry, rule.Glob, end, rule.Except)
	if start, rest := literalStart(rule.Glob); rule.class == "secret" && !rule.namedOnly && rest == "" {
		b.Guarded = append(b.Guarded, start)
	}
}

func (b *tableBuilder) addPath(entry pathEntry, glob, end string, except []string) {
	flags := "(?s)^"
	if foldsCase {
		flags = "(?is)^"
	}
	if onWindows {
		flags += "(?:[a-z]:|/)?" // the root stands for every drive, and a share starts with one more slash
	}
	// All globs come from alternatives, which has translated them once already.
	expr, skeleton, _ := translate(glob)
	entry.Pattern = flags + expr + end
	if len(except) > 0 {
		exprs := make([]string, len(except))
		for i, glob := range except {
			exprs[i], _, _ = translate(glob)
		}
		entry.Except = flags + "(?:" + strings.Join(exprs, "|") + ")(?:/|$)"
	}
	b.paths.add(entry, pathWords(skeleton), "/.")
}

// pathWords folds a path as the Rego does before it looks up its words.
func pathWords(path string) string { return strings.ToLower(strings.ToUpper(path)) }

func reading() []shellparse.Access { return []shellparse.Access{shellparse.Read, shellparse.Mention} }

func writing() []shellparse.Access {
	return []shellparse.Access{shellparse.Write, shellparse.Delete, shellparse.Expose}
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
