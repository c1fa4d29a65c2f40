package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// crowded is how many files in one folder get a rule each. The broker opens the others.
	crowded = 256
	// maxPlans is how many plans are kept for later commands.
	maxPlans = 3
)

// layout is what one command may read, as the files stand when it starts.
type layout struct {
	// open are the folders and files to read, and listed those to list.
	open, listed []string
	// hidden are closed paths in them. split are the folders above those, which get no rule of their
	// own, since Landlock can't take away what it gave a folder.
	hidden, split roots
	// grows is set if the command can add to a split folder, and brokered if the broker knows of more to open.
	grows, brokered bool
	// inspects is set for a command that runs none of the project's programs.
	inspects bool
}

func (e *engine) layout(a Access, inspects bool) layout {
	b := e.box
	granted := a.read.outermost()
	l := layout{hidden: roots{}, split: roots{}, listed: a.list.outermost(), inspects: inspects, brokered: len(a.open) > 0}
	others := append(b.system().outermost(), b.scratch.entries()...)
	l.open = append(others, granted...)
	hide := func(found map[string]finding) {
		for path, f := range found {
			yields := slices.ContainsFunc(f.rules, func(r *rule) bool { return r.Secret || r.Soft && len(a.open) > 0 })
			if !yields || a.closed(NeedRead, path, f.isDir) != nil {
				l.hidden[path] = true
			}
		}
	}
	if b.system().cover(b.workspace) && !a.read.cover(b.workspace) {
		l.hidden[b.workspace] = true
	}
	for _, root := range granted {
		if inspects && root == b.workspace && e.index.scanning.Load() {
			// Rather than wait for the scan, have the broker judge every file.
			l.hidden[root], l.brokered = true, true
		} else {
			hide(e.index.hidden(root, a.floats(root)))
		}
	}
	for _, root := range others {
		if m := b.matcher(); m.reaches(root) {
			hide(e.index.hidden(root, false))
		}
	}
	hide(b.linked.findings())
	open := roots{}
	for _, root := range l.open {
		open[root] = true
	}
	for path := range l.hidden {
		for dir := filepath.Dir(path); !l.split[dir] && open.cover(dir); dir = filepath.Dir(dir) {
			l.split[dir] = true
			l.grows = l.grows || a.write.cover(dir)
		}
	}
	return l
}

// signature is equal for two layouts that need the same rules. It is empty if that can't be told.
func (l layout) signature() string {
	var text strings.Builder
	fmt.Fprintln(&text, l.grows, l.brokered, l.inspects)
	for _, path := range slices.Sorted(maps.Keys(l.hidden)) {
		text.WriteString(path + "\x00")
	}
	for i, path := range slices.Concat(l.open, l.listed) {
		var stat unix.Stat_t
		_ = unix.Lstat(path, &stat)
		fmt.Fprint(&text, i < len(l.open), path, "\x00", stat.Dev, stat.Ino)
	}
	for _, dir := range slices.Sorted(maps.Keys(l.split)) {
		changed, ok := settledTime(dir)
		if !ok {
			return ""
		}
		fmt.Fprint(&text, dir, "\x00", changed)
	}
	return text.String()
}

// plan is the Landlock ruleset for a layout. It serves one command at a time.
type plan struct {
	signature string
	ruleset   *ruleset
	spares    spares
	// whole are the folders that have a rule and can't be replaced. In a parted folder, some names have one.
	whole, parted roots
	// trapAll sends the broker the reads that start at a descriptor too, as those of a recursive
	// search do. Without it they go straight to Landlock, at full speed.
	trapAll bool
	// settled has the change times of the split folders. Landlock knows of all in them while those hold.
	// It is nil if it never did.
	settled map[string]unix.Timespec
}

// plans is a session's pool of plans.
type plans struct {
	engine *engine
	mu     sync.Mutex
	idle   []*plan
}

func (ps *plans) warm() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := &plan{}
	p.spares.stock(ps.engine.box, false)
	ps.idle = append(ps.idle, p)
}

func (ps *plans) take(a Access, inspects bool) (*plan, error) {
	e := ps.engine
	l := e.layout(a, inspects)
	signature := l.signature()
	ps.mu.Lock()
	i := slices.IndexFunc(ps.idle, func(p *plan) bool { return p.signature == signature })
	if i < 0 {
		i = slices.IndexFunc(ps.idle, func(p *plan) bool { return p.signature == "" || len(ps.idle) >= maxPlans })
	}
	p := &plan{}
	if i >= 0 {
		p = ps.idle[i]
		ps.idle = slices.Delete(ps.idle, i, i+1)
	}
	ps.mu.Unlock()
	restocked := p.spares.stock(e.box, l.split[e.box.workspace] && a.write.cover(e.box.workspace))
	if signature != "" && p.signature == signature && !restocked {
		return p, nil
	}
	if err := p.build(e, l); err != nil {
		p.close()
		return nil, err
	}
	p.signature = signature
	return p, nil
}

func (ps *plans) give(p *plan) {
	p.spares.settle()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.idle = append(ps.idle, p); len(ps.idle) > maxPlans {
		ps.idle[0].close()
		ps.idle = ps.idle[1:]
	}
}

func (ps *plans) close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.idle {
		p.close()
	}
	ps.idle = nil
}

func (p *plan) close() {
	p.ruleset.close()
	p.spares.remove()
}

func (p *plan) build(e *engine, l layout) (err error) {
	b := e.box
	p.ruleset.close()
	// The broker covers what later ABIs add, and withholding truncation slows every open.
	if p.ruleset, err = newRuleset(min(e.abi, 2)); err != nil {
		return err
	}
	p.whole, p.parted, p.trapAll = roots{}, maps.Clone(l.split), l.grows || l.brokered
	if p.settled = nil; !l.brokered {
		p.settled = map[string]unix.Timespec{}
		for dir := range l.split {
			p.settled[dir], _ = settledTime(dir)
		}
	}
	for _, path := range []string{os.DevNull, ownTerminal} {
		p.ruleset.allow(unix.AT_FDCWD, path, deviceRight)
	}
	for _, dir := range []string{b.cache, b.scratch.tmp} {
		if p.ruleset.allow(unix.AT_FDCWD, dir, readRights) {
			p.whole[dir] = true
		}
	}
	for _, dir := range slices.Concat(l.listed, l.open) {
		if l.split[dir] || l.hidden.cover(dir) || slices.Contains(l.listed, dir) {
			p.ruleset.allow(unix.AT_FDCWD, dir, listRights)
		}
	}
	for _, root := range l.open {
		switch {
		case l.split[root] || l.hidden.cover(root):
		case p.ruleset.allow(unix.AT_FDCWD, root, readRights) && (root == b.workspace || b.system()[root]):
			p.whole[root] = true
		default:
			p.parted[filepath.Dir(root)] = true
		}
	}
	for dir := range l.split {
		if !l.hidden.cover(dir) {
			p.allowEntries(dir, l)
		}
	}
	for _, dir := range b.scratch.shared {
		p.parted[dir] = true
	}
	for _, path := range p.spares.paths() {
		p.ruleset.allow(unix.AT_FDCWD, path, readRights)
	}
	return nil
}

// allowEntries gives a rule to all in a split folder that is wholly open.
func (p *plan) allowEntries(dir string, l layout) {
	fd, err := pin(unix.AT_FDCWD, dir, unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	files := 0
	_ = readFolder(fdPath(fd), func(name string, kind fs.FileMode) bool {
		path := filepath.Join(dir, name)
		if l.hidden[path] || l.split[path] || kind&fs.ModeSymlink != 0 {
			return true
		}
		if !kind.IsDir() {
			files++
		}
		if kind.IsDir() || files <= crowded || !l.inspects && unix.Faccessat(fd, name, unix.X_OK, 0) == nil {
			p.ruleset.allow(fd, name, readRights)
		} else {
			p.trapAll, p.settled = true, nil
		}
		return true
	})
}

// covers reports whether Landlock lets the command read a real path. It is quick, but misses a rule that
// was moved there with its file or that another mount shows there, which hasRuleAbove finds.
func (p *plan) covers(path string) bool {
	if p.whole.cover(path) {
		return true
	}
	dir, ok := p.parted.above(filepath.Dir(path))
	if !ok || dir == path {
		return false
	}
	end := len(path)
	if i := strings.IndexByte(path[len(dir)+1:], '/'); i >= 0 {
		end = len(dir) + 1 + i
	}
	return p.hasRule(path[:end])
}

func (p *plan) hasRuleAbove(path string) bool {
	return p.hasRule(path) || path != "/" && p.hasRuleAbove(filepath.Dir(path))
}

func (p *plan) hasRule(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && p.ruleset.readable[inodeOf(&stat)]
}
