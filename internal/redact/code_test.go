package redact

import (
	"strings"
	"testing"
)

func TestCodeHidesSecretsButNoCommand(t *testing.T) {
	r := New()
	r.Add("a known; value")
	expand := strings.NewReplacer("BEGIN", "-----BEGIN PRIVATE KEY-----", "END", "-----END PRIVATE KEY-----",
		"LINE", strings.Repeat("MIIEvQ1B", 8), "MARK", "[REDACTED:private-key]").Replace
	for text, want := range map[string]string{
		"cat <<EOF\nBEGIN\nLINE\nshort==\nEND\nEOF":         "cat <<EOF\nMARK\nEOF",
		"echo 'BEGIN\nLINE\n'; rm -r a; echo '\nLINE\nEND'": "echo 'MARK\n'; rm -r a; echo '\nMARK'",
		"# BEGIN\nLINE\nrm -r a\nLINE":                      "# MARK\nrm -r a\nMARK",
		"echo BEGIN LINE && make LINE":                      "echo BEGIN MARK && make MARK",
		"echo x://u:;make;echo@h":                           "echo x://u:;make;echo@h",
		"curl https://u:s3cret-word@h":                      "curl https://u:[REDACTED:password]@h",
		"echo 'a known; value'":                             "echo '[REDACTED:secret]'",
	} {
		if got := r.Code(expand(text)); got != expand(want) {
			t.Errorf("%q became %q, want %q", text, got, expand(want))
		}
	}
}

func TestOnlySettingsWithASecretsNameAreSecret(t *testing.T) {
	t.Setenv("TEAM_PAT", "from-the-environment")
	r := New()
	r.AddVariables("TEAM_PAT", "API_KEY=given-in-place", "NODE_ENV=staging-two", "KEY_FILE=/etc/some/file")
	r.AddSetting("Authorization", "Bearer in-a-header")
	const mark = "[REDACTED:secret] "
	if got, want := r.String("from-the-environment given-in-place in-a-header staging-two /etc/some/file"), mark+mark+mark+"staging-two /etc/some/file"; got != want {
		t.Errorf("got %q", got)
	}
}
