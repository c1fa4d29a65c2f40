package e2e

import (
	"bytes"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/internal/testenv/llama"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

// providerGateway starts a model that belay has not been told of, and that takes only one key.
func providerGateway(t *testing.T, key string) *mock.Server {
	server, err := mock.StartFunc(func(r mock.Request) mock.Turn {
		if sent := r.Header.Get("X-Api-Key"); sent != key {
			return mock.Turn{Status: 401, Error: "unknown key " + sent}
		}
		if r.Model != mock.Model {
			return mock.Turn{Status: 404, Error: "no such model"}
		}
		return mock.Turn{Text: "hello"}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func TestSetupWithFlags(t *testing.T) {
	w, server := newWorld(t), providerGateway(t, apiKey)
	const before = "// Mine.\n{\n  \"maxTurns\": 7, // few\n}\n"
	testenv.Write(t, w.belayHome, "settings.json", before)
	setup := []string{"setup", "--provider", "work", "--base-url", server.URL, "--model", mock.Model, "--api-key"}

	failed := w.run(1, append(setup, "a-wrong-key")...)
	contains(t, failed.stderr, "401", "Nothing was saved")
	lacks(t, failed.stderr, "a-wrong-key")
	if got := testenv.Read(t, w.belayHome, "settings.json"); got != before {
		t.Errorf("a failed setup wrote %s", got)
	}

	lacks(t, w.run(0, append(setup, apiKey)...).stdout, apiKey, "overrides")
	contains(t, testenv.Read(t, w.belayHome, "settings.json"), "// Mine.", "// few", `"maxTurns": 7`)
	if info, _ := os.Stat(filepath.Join(w.belayHome, "settings.json")); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key is saved with the mode %v", info.Mode())
	}
	contains(t, w.run(0, "-p", "hi").stdout, "hello")
	contains(t, w.run(0, "--list-models").stdout, mock.Model, "Scripted model")
}

func TestSetupAsks(t *testing.T) {
	w, server := newWorld(t), providerGateway(t, apiKey)
	contains(t, w.run(2, "setup").stderr, "--provider")
	w.stdin = "work\n" + server.URL + "\n2\n" + apiKey + "\n\n"
	contains(t, w.run(0, "setup").stdout, "API key", "Model ["+mock.Model+"]", "Saved")
	w.stdin = "\n\n\n\n\n"
	lacks(t, w.run(0, "setup").stdout, apiKey)
	w.stdin = ""
	contains(t, w.run(0, "-p", "hi").stdout, "hello")
	if last := server.Requests()[2]; last.Format != providers.Responses {
		t.Errorf("the format is %s", last.Format)
	}
}

func TestSetupNeitherLosesNorForwardsAnEarlierKey(t *testing.T) {
	for name, kept := range map[string]string{"first": "first-2", "second": "first"} {
		w, first, second := newWorld(t), providerGateway(t, apiKey), providerGateway(t, "")
		w.run(0, "setup", "--provider", "first", "--base-url", first.URL, "--api-key", apiKey)
		contains(t, w.run(0, "setup", "--provider", name, "--base-url", second.URL).stdout, "--provider "+kept+"`")
		w.run(0, "-p", "hi")
		w.run(0, "-p", "hi", "--provider", kept)
		if a, b := len(first.Requests()), len(second.Requests()); a != 2 || b != 2 {
			t.Errorf("the servers got %d and %d requests", a, b)
		}
	}
}

func TestSetupLeavesAKeyInTheEnvironment(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "GROQ_API_KEY="+apiKey)
	w.run(0, "setup", "--provider", "groq", "--no-test")
	lacks(t, testenv.Read(t, w.belayHome, "settings.json"), apiKey)
	contains(t, w.run(0, "setup", "--api-key", "another-key", "--no-test").stdout, "overrides")
}

func TestDoctor(t *testing.T) {
	testenv.Unix(t, "a sandbox")
	w, server := newWorld(t).commit(), providerGateway(t, apiKey)
	contains(t, w.run(1, "doctor").stdout, "fail  endpoint", "belay setup", "ok    shell")
	contains(t, w.run(1, "doctor", "--provider", "openai").stdout, "fail  key", "OPENAI_API_KEY")

	w.env = append(w.env, "BELAY_BASE_URL="+server.URL, "BELAY_API_KEY="+apiKey)
	// What the sandbox can prove depends on the kernel, and decides the exit code when all else is well.
	_, wait := w.start("doctor")
	healthy := wait()
	if strings.Contains(healthy.stdout, "fail  sandbox") != (healthy.code == 1) {
		t.Errorf("got %+v", healthy)
	}
	contains(t, healthy.stdout, "ok    config", "ok    rules", "ok    endpoint", "ok    key", "ok    model", "sandbox", "ok    git")
	lacks(t, healthy.stdout, apiKey)
	contains(t, w.run(1, "doctor", "--api-key", "a-wrong-key").stdout, "fail  key")
	contains(t, w.run(1, "doctor", "--model", "other", "--json").stdout, `{"name":"model","status":"fail"`, "--list-models")

	testenv.Git(t, w.work, "remote", "add", "origin", "https://me:hunter2@example.com/a.git")
	leaky := w.run(healthy.code, "doctor").stdout
	contains(t, leaky, "warn  git", "credential helper")
	lacks(t, leaky, "hunter2")

	w.tools(`{"permissions": {"denny": []}}`)
	contains(t, w.run(1, "doctor").stdout, "fail  rules", "tools.json:1", "ok    model")
	testenv.Write(t, w.belayHome, "settings.json", "{")
	contains(t, w.run(1, "doctor").stdout, "fail  config", "settings.json", "ok    shell")
}

func TestImagesReachTheModel(t *testing.T) {
	var picture bytes.Buffer
	if err := bmp.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))); err != nil {
		t.Fatal(err)
	}
	for _, format := range providers.Formats() {
		w := newWorld(t, "a b.bmp", picture.String()).script(calls("Read", args{"file_path": "a b.bmp"}))
		w.stdin = "!img piped.png"
		w.run(0, "-p", `what is !img "a b.bmp"?`, "--format", string(format))
		if sent := strings.Count(string(w.last().Body), "image/png"); sent != 2 {
			t.Errorf("%s: %d images were sent, want the prompt's and the tool's", format, sent)
		}
	}
}

func TestARealLlamaServerInEachFormat(t *testing.T) {
	address := llama.Start(t, 32768)
	for _, format := range providers.Formats() {
		o := newWorld(t).run(0, "-p", "hi", "--provider", "llama-server", "--base-url", address, "--format", string(format), "--output-format", "json")
		if result := o.result(t); result.IsError || result.Turns != 1 {
			t.Errorf("%s: %+v", format, o)
		}
	}
}

func TestTwoHundredTurnsInASmallRealWindow(t *testing.T) {
	const turns = 200
	w := newWorld(t)
	dump := filepath.Join(w.home, "requests")
	w.env = append(w.env, "BELAY_PROVIDER=llama-server", "BELAY_BASE_URL="+llama.Start(t, 8192), "BELAY_DEBUG_REQUEST="+dump)
	// The model reads a token a byte, so the prompts alone fill the window twice over.
	var notices strings.Builder
	for i := range turns {
		notices.WriteString(w.run(0, "-p", fmt.Sprintf("This is turn %d. %s", i, strings.Repeat("More words. ", 6)), "--session", "long").stderr)
	}
	contains(t, notices.String(), "Compacted")
	lacks(t, notices.String(), "too long", "trying again")
	requests := strings.Split(strings.TrimSpace(testenv.Read(t, dump)), "\n")
	contains(t, requests[len(requests)-1], fmt.Sprintf("This is turn %d.", turns-1))
	t.Logf("%d turns took %d requests", turns, len(requests))
}
