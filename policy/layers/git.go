package layers

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/sandbox"
)

// gitTimeout bounds one run of git, which a pipe in place of a file would keep waiting.
const gitTimeout = 5 * time.Minute

// gitEnvironment keeps git to the objects that are there, as they are, and its messages in English.
const gitEnvironment = `GIT_NO_REPLACE_OBJECTS=1 GIT_GRAFT_FILE=none GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none
	GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null GIT_OPTIONAL_LOCKS=0 LC_ALL=C`

// repository reads commits with git's plumbing, which runs no hook, filter or pager. Confined, git can
// read its own folder and nothing of the workspace.
type repository struct {
	box    *sandbox.Box
	gitDir string
	grant  sandbox.Grant
}

func (l *loader) openRepository() (*repository, error) {
	repo := gitinfo.At(l.Workspace)
	if repo.Root == "" {
		return nil, errors.New("this is not a git repository")
	}
	grant := sandbox.Grant{Read: []string{repo.GitDir, repo.CommonDir}, Env: strings.Fields(gitEnvironment)}
	borrowed, _ := jsonc.ReadFile(filepath.Join(repo.CommonDir, "objects", "info", "alternates"))
	for line := range strings.Lines(string(borrowed)) {
		if dir := strings.TrimSpace(line); filepath.IsAbs(dir) && filepath.Base(dir) == "objects" {
			grant.Read = append(grant.Read, dir)
		}
	}
	box := sandbox.New(sandbox.Options{
		Boundary: sandbox.Boundary{Workspace: repo.CommonDir}, Disabled: l.NoSandbox, Required: l.stack.Sandbox.Required,
	})
	return &repository{box: box, gitDir: repo.GitDir, grant: grant}, nil
}

func (r *repository) git(stdin io.Reader, stdout io.Writer, args ...string) (warnings string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	git := []string{"git", "--git-dir=" + r.gitDir, "--no-pager", "-c", "core.fsmonitor=", "-c", "core.warnAmbiguousRefs=true"}
	var stderr strings.Builder
	result, err := r.box.Run(ctx, sandbox.Command{
		Args: append(git, args...), Dir: r.box.Scratch(), Grant: r.grant, Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%w: %.300s", errGit, plain.Line(strings.TrimSpace(stderr.String())))
	}
	return stderr.String(), err
}

var errGit = errors.New("git said")

// resolve names the commit that ref stands for.
func (r *repository) resolve(ref string) (string, error) {
	var out strings.Builder
	warnings, err := r.git(nil, &out, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	commit := strings.TrimSpace(out.String())
	switch {
	case errors.Is(err, errGit):
		return "", fmt.Errorf("no such commit (%w); in a shallow clone, fetch it first", err)
	case err != nil:
		return "", err
	case strings.Contains(warnings, "is ambiguous"): // git would prefer a tag, which others may be free to push
		return "", errors.New("more than one ref has that name; give it in full, such as refs/remotes/origin/main")
	case commit == "" || strings.Trim(commit, "0123456789abcdef") != "":
		return "", fmt.Errorf("it names %s, not one commit", plain.Line(commit))
	}
	return commit, nil
}

// blob is a file in a commit.
type blob struct{ mode, name string }

// export writes a commit's files into dir exactly as they are stored. `git archive` would obey attributes.
func (r *repository) export(dir, commit string, paths []string) error {
	var listing, wanted bytes.Buffer
	if _, err := r.git(nil, &listing, append([]string{"ls-tree", "-r", "-z", "--full-tree", commit, "--"}, paths...)...); err != nil {
		return err
	}
	var blobs []blob
	for entry := range strings.SplitSeq(listing.String(), "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if len(fields) == 3 && fields[1] == "blob" {
			blobs = append(blobs, blob{fields[0], name})
			wanted.WriteString(fields[2] + "\n")
		} else if name == projectName || name == path.Join(projectName, policiesName) {
			return fmt.Errorf("%s is a submodule, whose files are not in the commit; share the policy as a bundle", name)
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	stream, sink := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := r.git(&wanted, sink, "cat-file", "--batch", "--buffer")
		sink.CloseWithError(err)
		done <- err
	}()
	objects := bufio.NewReaderSize(stream, 64<<10)
	for _, b := range blobs {
		if err = b.write(root, objects); err != nil {
			err = harmless(fmt.Errorf("%s: %w", b.name, err))
			break
		}
	}
	_, _ = io.Copy(io.Discard, objects) // lets git finish; done has its error
	return cmp.Or(<-done, err)
}

// write takes the next object from the output of `git cat-file --batch`.
func (b blob) write(root *os.Root, objects *bufio.Reader) error {
	var id string
	var size int64
	header, _ := objects.ReadString('\n')
	if _, err := fmt.Sscanf(header, "%s blob %d\n", &id, &size); err != nil {
		return errors.New("its content is not in this clone; fetch the commit without --filter")
	}
	if err := root.MkdirAll(path.Dir(b.name), 0o700); err != nil {
		return err
	}
	if err := b.create(root, io.LimitReader(objects, size)); err != nil {
		return err
	}
	_, err := objects.Discard(len("\n"))
	return err
}

func (b blob) create(root *os.Root, content io.Reader) error {
	permissions := os.FileMode(0o600)
	switch b.mode {
	case "120000":
		target, err := io.ReadAll(content)
		return cmp.Or(err, root.Symlink(string(target), b.name))
	case "100755":
		permissions = 0o700
	}
	f, err := root.OpenFile(b.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return cmp.Or(err, f.Close())
}
