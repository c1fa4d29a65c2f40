package gitinfo

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Limits on a revision's chain of refs, tags or parents, and on the entries that Files looks at.
const (
	maxSteps   = 1000
	maxEntries = 100_000
)

// Files returns the blobs that a revision holds at or below the slash-separated names. It understands
// refs, object names, @{-1}, @{u}, and the suffixes ~ and ^; for any other revision, ok is false.
func (r Repo) Files(revision string, names []string) (files map[string]ID, ok bool) {
	if r.Root == "" {
		return nil, false
	}
	o := r.objects()
	trees := o.header(r.commit(o, revision), "tree")
	if len(trees) == 0 {
		return nil, false
	}
	w := treeWalk{objects: o, names: names, files: map[string]ID{}}
	return w.files, w.enter(trees[0], "")
}

// ForkPoint returns the newest commit that two revisions share along their first parents, if that
// is recent, or else a.
func (r Repo) ForkPoint(a, b string) string {
	const recent = 200
	o := r.objects()
	heads, seen := [2]ID{r.commit(o, a), r.commit(o, b)}, map[ID]bool{}
	for step := range 2 * recent {
		head := &heads[step%2]
		if *head != "" && seen[*head] {
			return hex.EncodeToString([]byte(*head))
		}
		seen[*head] = true
		*head = append(o.header(*head, "parent"), "")[0]
	}
	return a
}

// commit resolves a revision.
func (r Repo) commit(o objects, revision string) ID {
	end := strings.IndexAny(revision+"~", "~^")
	id, suffix := o.peel(r.named(o, revision[:end])), revision[end:]
	for suffix != "" {
		end := 1 + strings.IndexAny(suffix[1:]+"~", "~^")
		n, err := strconv.Atoi(suffix[1:end])
		if end == 1 {
			n, err = 1, nil
		}
		steps, parent := n, 1
		if suffix[0] == '^' {
			steps, parent = min(n, 1), n
		}
		if err != nil || n < 0 || n > maxSteps {
			return ""
		}
		for range steps {
			parents := o.header(id, "parent")
			if len(parents) < parent {
				return ""
			}
			id = parents[parent-1]
		}
		suffix = suffix[end:]
	}
	return id
}

func (r Repo) named(o objects, name string) ID {
	switch name {
	case "@":
		name = "HEAD"
	case "-", "@{-1}":
		log := text(filepath.Join(r.GitDir, "logs", "HEAD"))
		if _, move, found := strings.CutLast(log, "\tcheckout: moving from "); found {
			name, _, _ = strings.Cut(move, " ")
		}
	case "@{u}", "@{upstream}":
		name = "origin/" + r.Branch()
	}
	// The last form is the branch that git checkout would set up.
	for _, form := range []string{"%", "refs/%", "refs/tags/%", "refs/heads/%", "refs/remotes/%", "refs/remotes/%/HEAD", "refs/remotes/origin/%"} {
		if id := r.ref(strings.Replace(form, "%", name, 1)); len(id) == o.idSize {
			return id
		}
	}
	if len(name) < 4 || strings.Trim(name, "0123456789abcdef") != "" {
		return ""
	}
	return o.find(name)
}

func (r Repo) ref(name string) ID {
	for range maxSteps {
		if !filepath.IsLocal(name) || strings.Contains(name, "..") {
			break
		}
		value := text(filepath.Join(r.GitDir, name))
		if value == "" {
			value = text(filepath.Join(r.CommonDir, name))
		}
		if value == "" && strings.HasPrefix(name, "refs/") {
			packed := text(filepath.Join(r.CommonDir, "packed-refs")) + "\n"
			if before, _, ok := strings.Cut(packed, " "+name+"\n"); ok {
				value = before[strings.LastIndexByte(before, '\n')+1:]
			}
		}
		var symbolic bool
		if name, symbolic = strings.CutPrefix(value, "ref: "); !symbolic {
			id, _ := hex.DecodeString(value) // FETCH_HEAD goes on after its first ID
			return ID(id)
		}
	}
	return ""
}

// peel follows annotated tags.
func (o objects) peel(id ID) ID {
	for range maxSteps {
		targets := o.header(id, "object")
		if len(targets) == 0 {
			break
		}
		id = targets[0]
	}
	return id
}

// header returns the IDs that a commit or a tag lists under a key.
func (o objects) header(id ID, key string) []ID {
	head, _, _ := bytes.Cut(o.read(id), []byte("\n\n"))
	var ids []ID
	for line := range strings.SplitSeq(string(head), "\n") {
		if digits, ok := strings.CutPrefix(line, key+" "); ok {
			raw, _ := hex.DecodeString(digits)
			ids = append(ids, ID(raw))
		}
	}
	return ids
}

type treeWalk struct {
	objects
	names []string
	files map[string]ID
	seen  int
}

// enter reads a tree, in which each entry is a mode, a space, a name, a NUL and an ID.
func (w *treeWalk) enter(tree ID, prefix string) bool {
	data := w.read(tree)
	if data == nil || len(prefix) > maxSteps {
		return false
	}
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		if w.seen++; len(rest) < w.idSize || w.seen > maxEntries {
			return false
		}
		mode, base, _ := strings.Cut(string(head), " ")
		name, id := prefix+base, ID(rest[:w.idSize])
		data = rest[w.idSize:]
		below := slices.ContainsFunc(w.names, func(n string) bool { return strings.HasPrefix(name+"/", n+"/") })
		above := slices.ContainsFunc(w.names, func(n string) bool { return strings.HasPrefix(n, name+"/") })
		switch {
		case !filepath.IsLocal(name) || name != filepath.ToSlash(filepath.Clean(name)):
		case mode != "40000" && below:
			w.files[name] = id
		case mode == "40000" && (below || above) && !w.enter(id, name+"/"):
			return false
		}
	}
	return true
}
