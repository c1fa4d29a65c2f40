//go:build linux || darwin

package files

import (
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// File is an open regular file. It is a bare descriptor because a search opens thousands a second,
// and an os.File costs more system calls than the reading does.
type File struct {
	Path string
	// Info is as of the opening.
	Info Info
	fd   int
}

func (f *File) Read(p []byte) (n int, err error) {
	err = retry(func() error {
		n, err = unix.Read(f.fd, p)
		return err
	})
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return max(n, 0), f.fail("read", err)
}

func (f *File) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		err = retry(func() error {
			n, err := unix.Write(f.fd, p[written:])
			written += max(n, 0)
			return err
		})
	}
	return written, f.fail("write", err)
}

// Close releases the file.
func (f *File) Close() error {
	fd := f.fd
	f.fd = -1
	return f.fail("close", unix.Close(fd))
}

func (f *File) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: f.Path, Err: err}
}

var specialBits = [...]struct {
	mode fs.FileMode
	bit  uint32
}{{fs.ModeSetuid, unix.S_ISUID}, {fs.ModeSetgid, unix.S_ISGID}, {fs.ModeSticky, unix.S_ISVTX}}

func (f *File) chmod(mode fs.FileMode) error {
	bits := uint32(mode.Perm())
	for _, special := range specialBits {
		if mode&special.mode != 0 {
			bits |= special.bit
		}
	}
	return f.fail("chmod", unix.Fchmod(f.fd, bits))
}

// heritage returns a function that passes f's owner and extended attributes, which hold its ACL, to
// its successor. It fails if f is read-only, which a rename over it would not notice.
func (f *File) heritage(d *Dir, name string) (func(heir *File), error) {
	if err := unix.Faccessat(d.fd, name, unix.W_OK, 0); err != nil {
		return nil, f.fail("write", err)
	}
	attributes := map[string][]byte{}
	for key := range strings.SplitSeq(string(sized(func(p []byte) (int, error) { return unix.Flistxattr(f.fd, p) })), "\x00") {
		if key != "" && key != "security.capability" { // a write in place would drop capabilities too
			attributes[key] = sized(func(p []byte) (int, error) { return unix.Fgetxattr(f.fd, key, p) })
		}
	}
	// Only root can give a file away, and not every file system has owners or attributes.
	return func(heir *File) {
		if unix.Fchown(heir.fd, int(f.Info.UID), int(f.Info.GID)) != nil {
			_ = unix.Fchown(heir.fd, -1, int(f.Info.GID))
		}
		for key, value := range attributes {
			_ = unix.Fsetxattr(heir.fd, key, value, 0)
		}
	}, nil
}

// sized makes a system call that tells the size of its answer when it is given no buffer.
func sized(call func([]byte) (int, error)) []byte {
	n, err := call(nil)
	if err != nil || n == 0 {
		return nil
	}
	answer := make([]byte, n)
	if n, err = call(answer); err != nil {
		return nil
	}
	return answer[:n]
}

func infoOf(st *unix.Stat_t) Info {
	mode := fs.FileMode(st.Mode).Perm()
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	default:
		mode |= fs.ModeDevice
	}
	for _, special := range specialBits {
		if uint64(st.Mode)&uint64(special.bit) != 0 {
			mode |= special.mode
		}
	}
	return Info{
		Mode: mode, Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano(),
		Inode: st.Ino, UID: st.Uid, GID: st.Gid,
	}
}
