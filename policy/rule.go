package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox/proxy"
	"github.com/belay-agent/belay/shellparse"
)

// maxRuleSize bounds a rule's text, in bytes.
const maxRuleSize = 8 << 10

// Rule is a permission rule that has been parsed.
type Rule struct {
	Match
	// Tool is the name before the parentheses, and Pattern what stands between them, if anything.
	Tool, Pattern string

	command commandPattern
	host    hostPattern
}

// Kernel reports whether the sandbox enforces the rule on all that a command starts. Other rules
// judge only what the model wrote.
func (r Rule) Kernel() bool {
	return r.Tool == "Network" || r.binds() != ""
}

// binds returns "Read" or "Edit" for a rule on paths.
func (r Rule) binds() string {
	if r.Pattern == "" && r.Tool != "Read" && r.Tool != "Edit" && r.Tool != "Write" {
		return ""
	}
	return family(r.Tool)
}

// family returns "Read" or "Edit" for a file tool.
func family(tool string) string {
	switch tool {
	case "Read", "Glob", "Grep", "LS":
		return "Read"
	case "Edit", "Write", "MultiEdit", "NotebookEdit":
		return "Edit"
	}
	return ""
}

// mcpServer returns the mcp__server of an MCP tool's name, else "".
func mcpServer(tool string) string {
	rest, ok := strings.CutPrefix(tool, "mcp__")
	if !ok {
		return ""
	}
	server, _, _ := strings.Cut(rest, "__")
	return "mcp__" + server
}

func ruleTools() []string {
	return []string{
		"Bash", "BashOutput", "Context", "Edit", "ExitPlanMode", "Glob", "Grep", "LS", "MultiEdit", "Network",
		"NotebookEdit", "Read", "Skill", "Task", "TodoWrite", "Unsandboxed", "WebFetch", "WebSearch", "Write",
	}
}

// ParseRule reads a rule. Its error says where the rule stands, and what to write instead.
func ParseRule(written layers.Rule, decision Decision) (Rule, error) {
	r := Rule{Rule: written.Text, Decision: decision, Reason: written.Reason, Origin: written.Origin}
	if err := r.parse(strings.TrimSpace(written.Text)); err != nil {
		return Rule{}, located(written.Origin, fmt.Errorf("bad rule %q: %w", clip(written.Text), err))
	}
	return r, nil
}

func (r *Rule) parse(text string) error {
	if len(text) > maxRuleSize || !utf8.ValidString(text) || strings.ContainsAny(text, "\x00"+wildcard+literalStar) {
		return fmt.Errorf("a rule is plain text of at most %d bytes", maxRuleSize)
	}
	tool, rest, hasPattern := strings.Cut(text, "(")
	pattern, closed := strings.CutSuffix(rest, ")")
	r.Tool, r.Pattern = strings.TrimSpace(tool), strings.TrimSpace(pattern)
	switch {
	case !call.IsMCP(r.Tool) && r.Tool != "*" && !slices.Contains(ruleTools(), r.Tool):
		if !hasPattern && strings.ContainsAny(text, " :") {
			return fmt.Errorf("a rule starts with a tool's name; did you mean %q?", "Bash("+text+")")
		}
		return fmt.Errorf("there is no tool %q: %s", r.Tool, jsonc.Suggest(r.Tool, ruleTools()))
	case call.IsMCP(r.Tool) && (mcpServer(r.Tool) == "mcp__" || strings.ContainsFunc(r.Tool, unicode.IsSpace)):
		return errors.New("write mcp__server or mcp__server__tool")
	case !hasPattern:
		return nil
	case !closed:
		return fmt.Errorf("it must end with the closing parenthesis, as in %q", r.Tool+"("+strings.Split(rest, ")")[0]+")")
	case slices.ContainsFunc(ruleTools(), func(tool string) bool { return joinsAnother(r.Pattern, tool) }):
		return errors.New("it holds several rules; give each a rule of its own")
	case r.Pattern == "":
		return fmt.Errorf("the parentheses are empty; write %q to match every call", r.Tool)
	}
	return r.parsePattern()
}

// joinsAnother reports whether a pattern goes on to another rule, as that of "Read(a), Read(b)" does.
func joinsAnother(pattern, tool string) bool {
	before, _, found := strings.Cut(pattern, tool+"(")
	return found && strings.HasSuffix(strings.TrimRight(before, ", "), ")") && strings.Count(before, ")") > strings.Count(before, "(")
}

func (r *Rule) parsePattern() (err error) {
	switch {
	case r.Tool == "Bash" || r.Tool == "Unsandboxed":
		r.command, err = parseCommand(r.Pattern)
	case family(r.Tool) != "":
		err = checkPathPattern(r.Pattern)
	case r.Tool == "Network":
		r.host, err = parseHost(strings.TrimPrefix(r.Pattern, "domain:"), "Network(%s)")
	case r.Tool == "WebFetch":
		host, ok := strings.CutPrefix(r.Pattern, "domain:")
		if r.host, err = parseHost(strings.TrimSpace(host), "WebFetch(domain:%s)"); err == nil && !ok {
			err = fmt.Errorf("did you mean %q?", "WebFetch(domain:"+host+")")
		}
	case r.Tool != "Task" && r.Tool != "Skill":
		err = fmt.Errorf("%s takes no pattern; write %q", r.Tool, r.Tool)
	}
	return err
}

// In a parsed pattern, wildcard stands for a *. literalStar carries a \* through the splitting of words.
const (
	wildcard    = "\uf8f0"
	literalStar = "\uf8f1"
)

// commandPattern is the pattern of a Bash rule.
type commandPattern struct {
	words []string
	// prefix lets more follow the words.
	prefix bool
}

func parseCommand(pattern string) (commandPattern, error) {
	text := strings.ReplaceAll(pattern, `\*`, literalStar)
	text, prefix := strings.CutSuffix(text, ":*")
	if !prefix {
		text, prefix = strings.CutSuffix(text, " *")
	}
	words, err := shellparse.Split(text)
	if err != nil {
		return commandPattern{}, err
	}
	if len(words) == 0 {
		return commandPattern{}, errors.New(`it names no command; write one such as "Bash(npm test:*)"`)
	}
	for i, word := range words {
		if i == 0 && len(words) > 1 && strings.HasSuffix(word, ":*") {
			return commandPattern{}, errors.New("write :* only at the end, and a plain * between words")
		}
		words[i] = strings.ReplaceAll(strings.ReplaceAll(word, "*", wildcard), literalStar, "*")
	}
	return commandPattern{words: words, prefix: prefix}, nil
}

// hostPattern is the pattern of a Network or WebFetch rule.
type hostPattern struct {
	// name is a host, "*.host" or "*".
	name string
	// port is set only for the machine's own.
	port int
}

// parseHost reads a host pattern. The format shows the rule that an error suggests.
func parseHost(pattern, format string) (hostPattern, error) {
	if strings.Contains(pattern, "/") {
		example := "example.com"
		if u, err := url.Parse(pattern); err == nil && u.Host != "" {
			example = u.Hostname()
		}
		return hostPattern{}, fmt.Errorf("it takes the host alone, as in %q", fmt.Sprintf(format, example))
	}
	name, port := splitHost(pattern)
	if _, err := proxy.Canonical(strings.TrimPrefix(name, "*.")); err != nil && name != "*" {
		return hostPattern{}, fmt.Errorf("it takes a host, or *. and a host, as in %q", fmt.Sprintf(format, "*.example.com"))
	}
	if !loopback(name) {
		port = 0
	}
	return hostPattern{name: name, port: port}, nil
}

// splitHost reads host or host:port, and spells the host as the proxy does. What is no host name
// stays as it is, in lower case: the proxy will refuse it.
func splitHost(address string) (name string, port int) {
	name = address
	if host, digits, err := net.SplitHostPort(address); err == nil {
		if number, err := strconv.ParseUint(digits, 10, 16); err == nil {
			name, port = host, int(number)
		}
	}
	name = strings.Trim(name, "[]")
	bare := strings.TrimPrefix(name, "*.")
	if canonical, err := proxy.Canonical(bare); err == nil {
		return name[:len(name)-len(bare)] + canonical, port
	}
	return strings.ToLower(name), port
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// located puts the place of a setting before an error.
func located(origin layers.Origin, err error) error {
	if origin.File == "" {
		return err
	}
	return fmt.Errorf("%s: %w", Where(origin), err)
}

// Where names the place of a setting, as file:line.
func Where(origin layers.Origin) string {
	if origin.Line == 0 {
		return origin.File
	}
	return origin.File + ":" + strconv.Itoa(origin.Line)
}
