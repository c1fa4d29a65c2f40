package files

import "io/fs"

// ChmodDir sets the permissions of a folder in d.
func (d *Dir) ChmodDir(name string, mode fs.FileMode) error { return d.root.Chmod(name, mode.Perm()) }
