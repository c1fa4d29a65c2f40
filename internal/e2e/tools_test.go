package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

func TestToolsSearchWithoutShowingWhatIsDenied(t *testing.T) {
	w := newWorld(t, ".gitignore", ".env\ndist/\n", ".env", "NEEDLE=in-the-env\n", "customers/list.csv", "needle,in-the-list\n",
		"dist/out.js", "needle\n", "src/a.go", "package a\n\nfunc Needle() {}\n").commit()
	w.write("src/.env.local", "NEEDLE=in-the-local-env\n")
	w.tools(`{"permissions": {"deny": ["Read(customers/**)"]}}`).script(
		calls("Grep", args{"pattern": "needle", "-i": true, "output_mode": "content"}),
		calls("Glob", args{"pattern": "**/*.{go,js}"}),
		calls("LS", args{}),
		calls("Read", args{"file_path": "src/a.go"}))
	w.run(0, "-p", "look around")

	results := w.results(4)
	succeeded(t, results[0], "src/a.go:3:func Needle() {}")
	succeeded(t, results[1], "src/a.go")
	succeeded(t, results[2], "customers/", "src/")
	succeeded(t, results[3], "3\tfunc Needle() {}", "3 lines, 28 bytes", "3 func Needle")
	lacks(t, results[0].Text+results[1].Text+results[2].Text, "in-the-", "dist")
}

func TestToolsEditFilesAsPeopleSaveThem(t *testing.T) {
	const decomposed = "re\u0301sume\u0301.txt"
	w := newWorld(t, decomposed, "\xef\xbb\xbfone\r\ntwo\r\n", "latin.txt", "caf\xe9\nth\xe9\n",
		"n.ipynb", `{"cells": [{"cell_type": "markdown", "id": "a", "source": "old"}]}`)
	w.script(
		calls("Edit", args{"file_path": "résumé.txt", "old_string": "one\ntwo", "new_string": "1\n2\n3"}),
		calls("MultiEdit", args{"file_path": "latin.txt", "edits": []args{{"old_string": "thé", "new_string": "crème"}}}),
		calls("NotebookEdit", args{"notebook_path": "n.ipynb", "cell_id": "a", "new_source": "new"}),
		calls("Write", args{"file_path": "new/dir/f.txt", "content": "hello\n"}))
	w.run(0, "-p", "edit", "--permission-mode", "acceptEdits")

	for name, want := range map[string]string{
		decomposed: "\xef\xbb\xbf1\r\n2\r\n3\r\n", "latin.txt": "caf\xe9\ncr\xe8me\n", "new/dir/f.txt": "hello\n",
		"n.ipynb": `{"cells": [{"cell_type": "markdown", "id": "a", "source": ["new"]}]}`,
	} {
		if got := w.read(name); got != want {
			t.Errorf("%s holds %q, want %q\n%+v", name, got, want, w.results(4))
		}
	}
}

func TestToolsKeepTheFolderAndEndBackgroundCommands(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, "sub/f.txt", "inside\n")
	w.script(
		bash("cd sub"),
		calls("Read", args{"file_path": "f.txt"}),
		calls("Bash", args{"command": "while :; do echo beat >> pulse; echo alive; sleep 0.05; done", "run_in_background": true}),
		calls("BashOutput", args{"id": "bg1"}),
		calls("Bash", args{"command": "echo begun; sleep 600", "timeout": 1500}))
	w.run(0, "-p", "-y", "go")

	results := w.results(5)
	succeeded(t, results[1], "inside")
	succeeded(t, results[3], "alive", "running")
	errored(t, results[4], "begun", "timed out")
	if err := os.Remove(filepath.Join(w.work, "sub", "pulse")); err != nil {
		t.Fatal(err)
	}
	if w.script(bash("sleep 0.5")).run(0, "-p", "-y", "wait"); w.exists("sub/pulse") {
		t.Error("a background command outlived belay")
	}
}

func TestToolsFetchAPrivateAddressOnlyByRule(t *testing.T) {
	var requests atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/search" {
			fmt.Fprint(w, `{"results": [{"title": "Found", "url": "https://example.com"}]}`)
			return
		}
		fmt.Fprint(w, "<html><h1>Manual</h1>")
	}))
	defer site.Close()
	w := newWorld(t).script(calls("WebFetch", args{"url": site.URL}))
	_, wait := w.start("-p", "-y", "fetch")
	wait()
	if errored(t, w.results(1)[0], "127.0.0.1"); requests.Load() != 0 {
		t.Error("the page was fetched without a rule")
	}

	testenv.Write(t, w.belayHome, "settings.json", `{"webSearch": {"searxngUrl": "`+site.URL+`"}}`)
	w.tools(`{"permissions": {"allow": ["WebFetch(domain:127.0.0.1)", "WebSearch"]}}`).script(
		calls("WebSearch", args{"query": "manual"}),
		calls("WebFetch", args{"url": site.URL, "prompt": "What is it?"}))
	w.run(0, "-p", "fetch")
	results := w.results(2)
	succeeded(t, results[0], "Found")
	succeeded(t, results[1], mock.Filler+"\n[From "+site.URL)
	if digest := w.model.Requests()[2]; !strings.Contains(string(digest.Body), "# Manual") {
		t.Errorf("the reading model was not sent the page: %s", digest.Body)
	}
}
