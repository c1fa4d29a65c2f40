package redact

import "strings"

const (
	maxToken = 8 << 10
	maxKey   = 32 << 10
	// keyGap is how much other text, such as headers or line numbers, may part two lines of a key.
	keyGap = 256
	// keyLine is the least length of a full line of a key.
	keyLine = 40
)

// shape is a kind of secret that can be told by its looks.
type shape struct {
	prefix, kind string
	// body finds the secret in the text after the prefix, as rest[start:end]; a negative start takes
	// in the prefix, and a zero end means none. more is set if a longer text could change the answer.
	body func(rest string) (start, end int, more bool)
	// word is set for a prefix that also occurs inside words.
	word bool
}

func shapes() []shape {
	var all []shape
	add := func(kind string, word bool, body func(string) (int, int, bool), prefixes ...string) {
		for _, prefix := range prefixes {
			all = append(all, shape{prefix, kind, body, word})
		}
	}
	add("anthropic-key", false, token(urlSafe, 20), "sk-ant-")
	add("openai-key", true, token(urlSafe, 20), "sk-proj-", "sk-svcacct-", "sk-admin-")
	add("api-key", true, randomToken, "sk-", "xai-", "gsk_", "pplx-", "nvapi-")
	add("github-token", false, token(alnum, 30), "ghp_", "gho_", "ghu_", "ghs_", "ghr_")
	add("github-token", false, token(urlSafe, 40), "github_pat_")
	add("gitlab-token", false, token(urlSafe, 20), "glpat-", "glrt-", "gldt-")
	add("aws-key", true, awsKey, "AKIA", "ASIA")
	add("google-key", true, token(urlSafe, 35), "AIza")
	add("google-token", true, token(urlSafe, 24), "ya29.", "GOCSPX-")
	add("slack-token", false, token(urlSafe, 20), "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-1-")
	add("slack-webhook", false, token(base64Char, 30), "hooks.slack.com/services/")
	add("stripe-key", true, token(alnum, 20), "sk_live_", "rk_live_", "sk_test_", "whsec_")
	add("npm-token", true, token(alnum, 36), "npm_")
	add("pypi-token", false, token(urlSafe, 50), "pypi-AgE")
	add("huggingface-token", true, token(alnum, 34), "hf_")
	add("docker-token", false, token(urlSafe, 24), "dckr_pat_")
	add("digitalocean-token", false, token(alnum, 64), "dop_v1_")
	add("vault-token", true, randomToken, "hvs.")
	add("private-key", false, token(alnum, 58), "AGE-SECRET-KEY-1")
	add("private-key", false, keyBlock, "-----BEGIN ")
	add("jwt", true, jwt, "eyJ")
	add("password", false, urlPassword, "://")
	return all
}

// find matches the shape at s[i:].
func (sh shape) find(s string, i int) (found span, more bool) {
	rest, ok := strings.CutPrefix(s[i:], sh.prefix)
	if sh.word && inWord(s[:i]) {
		return span{}, false
	}
	if !ok {
		return span{}, strings.HasPrefix(sh.prefix, s[i:])
	}
	start, end, more := sh.body(rest)
	if end == 0 {
		return span{}, more
	}
	offset := len(s) - len(rest)
	if start < 0 {
		return span{i, offset + end, sh.kind}, more
	}
	return span{offset + start, offset + end, sh.kind}, more
}

// lookBehind is how much of the preceding text inWord reads.
const lookBehind = 3

// inWord reports whether before ends in a letter or digit that is not the end of an escape: \n, %3D
// or a terminal's colour.
func inWord(before string) bool {
	at := func(back int) byte {
		if back > len(before) {
			return 0
		}
		return before[len(before)-back]
	}
	colour := at(1) == 'm' && (digit(at(2)) || at(2) == '[') || at(1) == 'K' && at(2) == '['
	return alnum(at(1)) && at(2) != '\\' && at(3) != '%' && !colour
}

func token(class func(byte) bool, least int) func(string) (int, int, bool) {
	return func(rest string) (int, int, bool) {
		n := run(rest, class)
		if n < least {
			return 0, 0, n == len(rest)
		}
		return -1, n, n == len(rest)
	}
}

// randomToken is for prefixes that also begin ordinary names, as in sk-spinner-double-bounce. One of
// the first few words must look random.
func randomToken(rest string) (int, int, bool) {
	at := 0
	for range 4 {
		n := run(rest[at:], alnum)
		if n >= 20 && strings.ContainsAny(rest[at:at+n], digits) {
			return token(urlSafe, n)(rest)
		}
		if at += n; at == len(rest) || !urlSafe(rest[at]) {
			return 0, 0, at == len(rest)
		}
		at++
	}
	return 0, 0, false
}

func awsKey(rest string) (int, int, bool) {
	n := run(rest, alnum)
	if n != 16 || strings.ToUpper(rest[:n]) != rest[:n] {
		return 0, 0, n == len(rest)
	}
	return -1, n, n == len(rest)
}

func jwt(rest string) (int, int, bool) {
	if n := run(rest, alnum); n < 8 { // The encoding of plain JSON has no - or _ so early.
		return 0, 0, n == len(rest)
	}
	end := 0
	for part := range 3 {
		n := run(rest[end:], urlSafe)
		end += n
		more := end == len(rest)
		switch {
		case n >= 8 && part == 2:
			return -1, end, more
		case n < 8 || more || rest[end] != '.':
			return 0, 0, more
		}
		end++
	}
	return 0, 0, false
}

// urlPassword finds the password in ://user:password@host.
func urlPassword(rest string) (int, int, bool) {
	n := run(rest, func(c byte) bool { return c > ' ' && !strings.ContainsRune("/@\"'`<>\\[]", rune(c)) })
	if n == len(rest) || rest[n] != '@' {
		return 0, 0, n == len(rest)
	}
	_, password, _ := strings.Cut(rest[:n], ":")
	if len(password) < 8 || placeholder(password) || strings.ContainsAny(password, "{}") || plainWord(password) {
		return 0, 0, false
	}
	return n - len(password), n, false
}

// keyBlock finds a PEM or OpenPGP private key, also one that is cut short, quoted or printed with
// line numbers. A header with no key after it, as in a parser's source, is none.
func keyBlock(rest string) (int, int, bool) {
	header, ok, more := keyLabel(rest)
	if !ok {
		return 0, 0, more
	}
	end, at := 0, header
	for at < len(rest) && at < max(end, header)+keyGap && at < maxKey {
		if footer, ok := strings.CutPrefix(rest[at:], "-----END "); ok {
			n, ok, more := keyLabel(footer)
			if body := strings.Join(strings.Fields(rest[header:at]), ""); ok && (end > 0 || body != "" && run(body, base64Char) == len(body)) {
				end = len(rest) - len(footer) + n
			}
			return -1, end, more
		}
		n := run(rest[at:], base64Char)
		if at += max(n, 1); n >= keyLine {
			end = at
		}
	}
	return -1, end, len(rest)-at < len("-----END ")
}

// keyLabel measures a label such as "RSA PRIVATE KEY-----".
func keyLabel(s string) (n int, ok, more bool) {
	const dashes = "-----"
	n = run(s, func(c byte) bool { return c == ' ' || alnum(c) })
	if !strings.HasPrefix(s[n:], dashes) {
		return 0, false, strings.HasPrefix(dashes, s[n:])
	}
	return n + len(dashes), strings.Contains(s[:n], "PRIVATE KEY"), false
}

// run counts the leading bytes of s that are in class, up to maxToken.
func run(s string, class func(byte) bool) int {
	n := 0
	for n < len(s) && n < maxToken && class(s[n]) {
		n++
	}
	return n
}

const digits = "0123456789"

func digit(c byte) bool      { return '0' <= c && c <= '9' }
func letter(c byte) bool     { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func alnum(c byte) bool      { return digit(c) || letter(c) }
func urlSafe(c byte) bool    { return alnum(c) || c == '-' || c == '_' }
func base64Char(c byte) bool { return alnum(c) || c == '+' || c == '/' || c == '=' }
