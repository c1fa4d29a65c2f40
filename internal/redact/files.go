package redact

import (
	"encoding/json/jsontext"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/sandbox/files"
)

const maxFileSize = 1 << 20

// Stores lists the files below a home folder in which programs commonly keep credentials.
func Stores(home string) (paths []string) {
	for _, store := range []string{
		".aws/credentials", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass",
		".config/gh/hosts.yml", ".docker/config.json", ".cargo/credentials.toml",
	} {
		paths = append(paths, filepath.Join(home, store))
	}
	return paths
}

// AddFiles is AddFile for each file that can be read, and is new or has changed since the last call.
func (r *Redactor) AddFiles(paths ...string) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		state := [2]int64{info.ModTime().UnixNano(), info.Size()}
		if seen, _ := r.files.Load(path); seen == state {
			continue
		}
		if content, err := files.ReadFile(path, maxFileSize); err == nil {
			r.AddFile(path, content)
		}
		r.files.Store(path, state)
	}
}

// AddFile makes the values in a secret file secret. It reads .env files, JSON, the name-and-value
// lines of INI, TOML and YAML, .netrc, .pgpass, lists of URLs, keys and bare tokens. Settings such as
// PORT=3000 are left out: marks in their place would garble ordinary output.
func (r *Redactor) AddFile(path string, content []byte) {
	name := strings.ToLower(filepath.Base(path))
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // Neither can fail.
	text := strings.ReplaceAll(string(decoded), "\r", "\n")
	var found finds
	switch {
	case strings.HasSuffix(name, "netrc"):
		words := strings.Fields(text)
		for i := 1; i < len(words); i++ {
			if words[i-1] == "password" {
				found.add(strings.Trim(words[i], `"`))
			}
		}
	case strings.Contains(name, "pgpass"):
		for line := range strings.Lines(text) {
			if fields := strings.SplitN(line, ":", 5); len(fields) == 5 && line[0] != '#' {
				found.add(fields[4])
			}
		}
	case strings.HasPrefix(strings.TrimSpace(text), "{") && jsontext.Value(text).IsValid(jsonio.Tolerant):
		found.inJSON("", jsontext.NewDecoder(strings.NewReader(text), jsonio.Tolerant))
	default:
		found.inLines(text, strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env"))
	}
	r.Add(found...)
}

// finds collects the secrets of a file.
type finds []string

func (f *finds) add(value string) { *f = append(*f, value) }

// inJSON reads one value, which must be valid. It goes by tokens, since a map would drop the earlier
// values of a repeated name.
func (f *finds) inJSON(name string, in *jsontext.Decoder) {
	token, _ := in.ReadToken()
	switch kind := token.Kind(); kind {
	case '"':
		f.inSetting(name, token.String(), false)
	case '[', '{':
		for in.PeekKind() != ']' && in.PeekKind() != '}' {
			if kind == '{' {
				token, _ = in.ReadToken()
				name = token.String()
			}
			f.inJSON(name, in)
		}
		_, _ = in.ReadToken()
	}
}

func (f *finds) inLines(text string, dotenv bool) {
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		// A secret that is commented out is often still valid.
		trimmed := strings.TrimSpace(strings.TrimLeft(line, "#; \t"))
		comment := trimmed != strings.TrimSpace(line)
		name, value, ok := strings.Cut(trimmed, "=")
		if yamlName, yamlValue, found := strings.Cut(trimmed, ": "); found && len(yamlName) < len(name) {
			name, value, ok = yamlName, yamlValue, true
		}
		value = strings.TrimSpace(value)
		if !ok || strings.Trim(value, "=") == "" {
			f.inSetting("", trimmed, false)
			if len(trimmed) >= 16 && !strings.ContainsAny(trimmed, " \t[:") && strings.ContainsAny(trimmed, digits) {
				f.add(trimmed) // A line of a key, or a bare token.
			}
			continue
		}
		if quote := value[:1]; !comment && strings.Contains("\"'`", quote) && !strings.Contains(value[1:], quote) {
			if more, after, closed := strings.Cut(text, quote); closed && !strings.HasSuffix(more, "=") {
				value, text = value+"\n"+more+quote, after
			}
		}
		for _, reading := range readings(value) {
			f.inSetting(strings.TrimSpace(name), reading, dotenv && !comment)
		}
	}
}

// readings returns what programs may take a written value to mean.
func readings(value string) []string {
	quote := value[0]
	if quote != '"' && quote != '\'' && quote != '`' {
		bare, _, _ := strings.Cut(strings.ReplaceAll(value, "\t#", " #"), " #")
		return []string{strings.TrimSpace(bare)}
	}
	if quote != '"' {
		inner, _, _ := strings.Cut(value[1:], value[:1])
		return []string{inner}
	}
	inner := value[1:stringEnd(value, 1)]
	return []string{inner, strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`, `\$`, `$`).Replace(inner)}
}

// inSetting takes a value whose name says that it is secret. In a .env file, where anything may be,
// it takes every value but those that are plainly settings.
func (f *finds) inSetting(name, value string, dotenv bool) {
	name = strings.ToLower(name)
	u, err := url.Parse(value)
	isURL := err == nil && u.Host != ""
	if isURL && u.User != nil {
		if password, ok := u.User.Password(); ok {
			f.add(password)
		} else if len(u.User.Username()) >= 20 {
			f.add(u.User.Username())
		}
		return
	}
	switch {
	case isURL:
		if (dotenv || secretName(name)) && random(u.Path+"?"+u.RawQuery) {
			f.add(value)
		}
	case settingName(name) && !random(value):
	case secretName(name), dotenv && len(value) >= 8 && !plainWord(value) && !number(value) && !isPath(value):
		f.add(value)
	}
}

func secretName(name string) bool {
	words := []string{"key", "secret", "token", "pass", "pwd", "auth", "credential", "private", "salt", "webhook", "cookie"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

func settingName(name string) bool {
	switch name[strings.LastIndexAny(name, "_-. ")+1:] {
	case "env", "environment", "host", "hostname", "domain", "port", "name", "username", "user", "db", "database", "region",
		"zone", "tz", "timezone", "lang", "locale", "level", "mode", "model", "dir", "path", "file", "version", "driver",
		"provider", "type", "method", "algorithm", "timeout", "ttl", "enabled", "title", "author", "authentications":
		return true
	}
	return false
}

// random reports whether value has a long run of letters mixed with digits.
func random(value string) bool {
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r > 'z' || !alnum(byte(r)) }) {
		if len(part) >= 16 && strings.ContainsAny(part, digits) {
			return true
		}
	}
	return false
}

func plainWord(value string) bool { return len(value) <= 12 && run(value, letter) == len(value) }
func number(value string) bool    { return len(value) <= 15 && strings.Trim(value, digits+".:") == "" }

func isPath(value string) bool {
	return strings.HasPrefix(strings.TrimLeft(value, ".~"), "/") && !random(value)
}

// placeholder reports whether value is a stock word, a reference to a variable or a key's frame.
func placeholder(value string) bool {
	switch strings.ToLower(value) {
	case "password", "passwd", "secret", "changeme", "example", "default", "postgres", "ollama", "docker", "localhost",
		"development", "production", "testing", "disabled", "enabled", "required", "undefined", "placeholder", "bearer":
		return true
	}
	variable := strings.HasPrefix(value, "$") && strings.Trim(value, "${}_ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
	return variable || strings.HasPrefix(value, "-----") && strings.HasSuffix(value, "-----") && len(value) < 64 || HasMark(value)
}
