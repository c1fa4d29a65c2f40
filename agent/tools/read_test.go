package tools

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"
)

func TestReadPages(t *testing.T) {
	var long strings.Builder
	for i := 1; i <= 50_000; i++ {
		fmt.Fprintf(&long, "line %d\n", i)
	}
	b := newBench(t, "long", long.String(), "empty", "", "dir/f", "x", "wide", strings.Repeat(strings.Repeat("w", 1000)+"\n", 100))
	b.ok("Read", args{"file_path": "long"}, "1\tline 1\n", "2000\tline 2000\n[long: 50000 lines, 526.3 KB. Shown: 1-2000. Go on with offset 2001]")
	b.equal(b.ok("Read", args{"file_path": b.path("long"), "offset": 49_999, "limit": 5}), "49999\tline 49999\n50000\tline 50000\n[long: 50000 lines, 526.3 KB]")
	b.ok("Read", args{"file_path": "wide"}, "Go on with offset 61")
	b.equal(b.ok("Read", args{"file_path": "empty"}), "[empty is empty]")
	b.fails("Read", args{"file_path": "long", "offset": 50_001}, "has 50000 lines")
	b.fails("Read", args{"file_path": "long", "limit": -1}, "negative")
	b.fails("Read", args{"file_path": "dir"}, "Use LS")
	b.fails("Read", args{"file_path": "dri/f"}, "does not exist")
	b.fails("Read", args{"file_path": "a\x00b"}, "NUL")
}

func TestReadCutsLongLinesWithoutSplittingASecret(t *testing.T) {
	b := newBench(t, "f", strings.Repeat("x", maxLineLength-21)+" "+secret+" "+strings.Repeat("y", 40<<20)+"\nnext\n")
	b.ok("Read", args{"file_path": "f"}, "[cut]\n2\tnext\n[f: 2 lines", "NOT "+secret[:8])
	b.ok("Grep", args{"pattern": "next|y", "output_mode": "content"}, "[cut]\nf:2:next")
}

func TestNoPartOfAPrivateKeyIsPickedOut(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("Qk9EWQ", 10)+"0000\n", 20) + "-----END PRIVATE KEY-----\n"
	for _, before := range []int{1, 13_050} { // the second puts the key across two of the scanner's chunks
		for _, s := range savings()[:2] {
			b := newBench(t, "f", s.save(strings.Repeat("some text"[len(s.ending)-1:]+"\n", before)+key+"end\n"))
			b.ok("Read", args{"file_path": "f", "offset": before + 15}, "NOT Qk9E", fmt.Sprint(before+23, "\tend"))
			b.ok("Grep", args{"pattern": "0000", "output_mode": "content"}, "NOT Qk9E", fmt.Sprint("f:", before+21, ":[REDACTED"))
			b.fails("Edit", replacing("f", "0000", "x"), "NOT Qk9E")
			b.fails("Edit", replacing("f", "k9EWQQk9EW?", "x"), "NOT Qk9E", "closest")
		}
	}
}

func TestReadOutlines(t *testing.T) {
	b := newBench(t, "a.go", "package a\n\ntype T struct{}\n\nfunc (t *T) Run() {\n\tvar x int\n}\n")
	b.ok("Read", args{"file_path": "a.go", "offset": 2, "limit": 1}, "[Outline: 3 type T; 5 func T.Run]")
	b.ok("Read", args{"file_path": "a.go", "offset": 3}, "NOT Outline")
}

func picture(t *testing.T) string {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func TestReadImagesAndBinaries(t *testing.T) {
	b := newBench(t, "p.png", picture(t), "a.out", "\x7fELF\x00\x00", "huge", "", "bmw.txt", "BMW makes cars, and has done for years.\n")
	b.ok("Read", args{"file_path": "p.png"}, "doesn't take images")
	b.ok("Read", args{"file_path": "a.out"}, "binary file", "6 bytes")
	b.must(os.Truncate(b.path("huge"), 2<<30))
	b.ok("Read", args{"file_path": "huge"}, "2.0 GB")
	b.fails("Edit", replacing("huge", "a", "b"), "limit")

	b.set.Images = func() bool { return true }
	b.ok("Read", args{"file_path": "bmw.txt"}, "1\tBMW")
	result, err := b.run("Read", args{"file_path": "p.png"})
	if err != nil || len(result.Images) != 1 || result.Images[0].MediaType != "image/png" {
		t.Errorf("got %+v, %v", result, err)
	}
}

const sampleNotebook = `{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "intro",
   "metadata": {},
   "source": "# Caf\u00e9"
  },
  {
   "cell_type": "code",
   "execution_count": 3,
   "id": "calc",
   "metadata": {"scale": 1.0},
   "outputs": [{"output_type": "stream", "text": ["2\n"]}, {"data": {"image/png": "PLOT", "application/json": {}}}],
   "source": [
    "x = 1\n",
    "print(x + 1)"
   ]
  }
 ],
 "metadata": {"big": 12345678901234567890},
 "nbformat": 4,
 "nbformat_minor": 5
}
`

func TestReadNotebook(t *testing.T) {
	b := newBench(t, "n.ipynb", strings.Replace(sampleNotebook, "PLOT", base64.StdEncoding.EncodeToString([]byte(picture(t))), 1), "bad.ipynb", "{\n<<<<<<<\n")
	b.set.Images = func() bool { return true }
	result, err := b.run("Read", args{"file_path": "n.ipynb"})
	b.must(err)
	b.has(result.Text, "[cell intro, markdown]\n# Café\n[cell calc, code]\nx = 1\nprint(x + 1)\n[output]\n2\n[image 1]\n[n.ipynb: a notebook of 2 cells")
	if len(result.Images) != 1 {
		t.Errorf("%d images, want 1", len(result.Images))
	}
	b.ok("Read", args{"file_path": "n.ipynb", "limit": 1}, "offset 2", "NOT calc")
	b.ok("Read", args{"file_path": "bad.ipynb"}, "2\t<<<<<<<")
	b.fails("NotebookEdit", args{"notebook_path": "bad.ipynb", "cell_id": "a"}, "not a valid notebook")
}

func TestNotebookEdit(t *testing.T) {
	for _, s := range savings()[:2] {
		b := newBench(t, "n.ipynb", s.save(sampleNotebook))
		b.fails("NotebookEdit", args{"notebook_path": "n.ipynb", "cell_id": "nope", "new_source": "x"}, "intro, calc")
		b.fails("NotebookEdit", args{"notebook_path": "n.ipynb", "cell_id": "calc"}, "new_source is empty")

		id := strings.Fields(b.ok("NotebookEdit", args{"notebook_path": "n.ipynb", "cell_id": "calc", "edit_mode": "insert", "new_source": "a < b"}))[2]
		b.has(b.get("n.ipynb"), s.save("  },\n  {\n   \"cell_type\": \"code\",\n   \"execution_count\": null,\n   \"id\": \""+id+
			"\",\n   \"metadata\": {},\n   \"outputs\": [],\n   \"source\": [\n    \"a < b\"\n   ]\n  }\n ],"))
		b.ok("NotebookEdit", args{"notebook_path": "n.ipynb", "cell_id": id, "edit_mode": "delete"})
		b.equal(b.get("n.ipynb"), s.save(sampleNotebook))

		b.ok("NotebookEdit", args{"notebook_path": "n.ipynb", "cell_id": "cell-1", "new_source": "x = 2\nprint(x + 1)"})
		outputs := sampleNotebook[strings.Index(sampleNotebook, `[{"output_type`) : strings.Index(sampleNotebook, "}}}]")+4]
		b.equal(b.get("n.ipynb"), s.save(strings.NewReplacer("x = 1", "x = 2", ": 3,", ": null,", outputs, "[]").Replace(sampleNotebook)))

		b.ok("NotebookEdit", args{"notebook_path": "n.ipynb", "cell_id": "calc", "new_source": "words", "cell_type": "markdown"})
		b.has(b.get("n.ipynb"), "NOT outputs", "NOT execution_count", `{"scale": 1.0}`)
		b.ok("Read", args{"file_path": "n.ipynb"}, "[cell calc, markdown]\nwords")
	}
}
