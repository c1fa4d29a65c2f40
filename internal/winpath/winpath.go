// Package winpath reduces the many spellings of a Windows path to one. It looks only at text, so it
// works on any system, and its results have forward slashes.
package winpath

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// FromGitBash translates the rooted names of Git Bash: /c/Users is C:/Users, and /tmp is temp.
func FromGitBash(name, temp string) string {
	if !strings.HasPrefix(name, "/") || strings.HasPrefix(slashed(name), "//") {
		return name
	}
	clean := path.Clean(slashed(name)) + "/"
	if rest, ok := strings.CutPrefix(clean, "/tmp/"); ok {
		return strings.TrimSuffix(slashed(temp)+"/"+rest, "/")
	}
	for _, prefix := range []string{"/", "/cygdrive/", "/proc/cygdrive/"} {
		if rest, ok := strings.CutPrefix(clean, prefix); ok && startsWith(rest, '/') {
			return strings.ToUpper(rest[:1]) + ":/" + strings.TrimSuffix(rest[2:], "/")
		}
	}
	return name
}

// Abs returns what name means in dir, with its dots left alone.
func Abs(dir, name string) string {
	dir, name = unprefixed(dir), unprefixed(name)
	switch drive := startsWith(name, ':'); {
	case strings.HasPrefix(name, "//"), drive && strings.HasPrefix(name[2:], "/"):
		return name
	case drive && !strings.EqualFold(name[:2], volume(dir)):
		return name[:2] + "/" + name[2:] // A new process stands at the root of every other drive.
	case drive:
		name = name[2:]
	case strings.HasPrefix(name, "/"):
		return volume(dir) + name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// Plain spells an absolute path without what Windows ignores in finding its file: the \\?\ prefix,
// the names of streams, and the dots and spaces that end a name.
func Plain(name string) string {
	name = unprefixed(name)
	root := volume(name)
	parts := strings.Split(name[len(root):], "/")
	for i, part := range parts {
		part, _, _ = strings.Cut(part, ":")
		if parts[i] = strings.TrimRight(part, " "); parts[i] != ".." {
			parts[i] = strings.TrimRight(part, ". ")
		}
	}
	if startsWith(root, ':') {
		root = strings.ToUpper(root)
	}
	return root + path.Clean("/"+strings.Join(parts, "/"))
}

// Check refuses an absolute path that names a device, or lies on another network share than those
// of the known folders. A share may be this machine's own disk under another name, and a mere look
// at one sends it the user's credentials.
func Check(name string, known ...string) error {
	plain := Plain(name)
	root := volume(plain)
	switch {
	case strings.HasPrefix(root, "//?/"), strings.HasPrefix(root, "//./"), isDevice(path.Base(plain)):
		return fmt.Errorf("%s names a device of Windows, not a file (in bash, discard output to /dev/null)", name)
	case strings.HasPrefix(root, "//") && !slices.ContainsFunc(known, func(dir string) bool { return strings.EqualFold(volume(unprefixed(dir)), root) }):
		return fmt.Errorf("%s is on a network share, where the rules can't be checked; map the share to a drive letter", name)
	}
	return nil
}

func isDevice(name string) bool {
	name, _, _ = strings.Cut(strings.ToUpper(name), ".")
	name = strings.TrimRight(name, " ")
	if strings.HasPrefix(name, "COM") || strings.HasPrefix(name, "LPT") {
		number := []rune(name[3:])
		return len(number) == 1 && strings.ContainsRune("123456789¹²³", number[0])
	}
	return slices.Contains([]string{"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"}, name)
}

// Pattern respells a rule's path pattern as people write it on Windows: with backslashes between
// folders, or from a drive, as C:\data, //C:/data or //c/data. Its result is its own respelling.
func Pattern(pattern string) string {
	var out strings.Builder
	for i := range len(pattern) {
		if pattern[i] == '\\' && !escapes(pattern, i) {
			out.WriteByte('/')
		} else {
			out.WriteByte(pattern[i])
		}
	}
	pattern = out.String()
	if rest, ok := strings.CutPrefix(pattern, "//?/"); ok {
		pattern = "//" + strings.TrimPrefix(rest, "UNC/")
	}
	switch rest, rooted := strings.CutPrefix(pattern, "//"); {
	case startsWith(rest, ':'):
		return "//" + strings.ToUpper(rest[:1]) + rest[1:]
	case rooted && startsWith(rest, '/'):
		return "//" + strings.ToUpper(rest[:1]) + ":" + rest[1:]
	}
	return pattern
}

// escapes reports whether the backslash at i quotes a character. No name can hold a star or a
// question mark, so before those it is a separator.
func escapes(pattern string, i int) bool {
	if i+1 == len(pattern) {
		return false
	}
	switch pattern[i+1] {
	case ']', '}':
		return true
	case '[':
		return strings.Contains(pattern[i:], `\]`)
	case '{':
		return strings.Contains(pattern[i:], `\}`)
	case '!', '~', '$':
		return i == 0
	}
	return false
}

func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }

// startsWith reports whether name starts with one letter and then the given byte.
func startsWith(name string, second byte) bool {
	return len(name) >= 2 && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z' && name[1] == second
}

// unprefixed drops the prefix by which a drive or a share is named as a device.
func unprefixed(name string) string {
	name = slashed(name)
	for _, prefix := range []string{"//?/", "//./", "/??/"} {
		switch rest, ok := strings.CutPrefix(name, prefix); {
		case !ok:
		case startsWith(rest, ':') && strings.HasPrefix(rest[2:], "/") && !strings.Contains(rest+"/", "/../"):
			return rest // With .. such a path can climb above its drive, to other devices.
		case strings.HasPrefix(strings.ToUpper(rest), "UNC/"):
			return "//" + rest[len("UNC/"):]
		default:
			return "//?/" + rest
		}
	}
	return name
}

// volume returns the drive or the share that a path with forward slashes starts with.
func volume(name string) string {
	if startsWith(name, ':') {
		return name[:2]
	}
	if parts := strings.SplitN(name, "/", 5); strings.HasPrefix(name, "//") {
		return strings.Join(parts[:min(len(parts), 4)], "/")
	}
	return ""
}
