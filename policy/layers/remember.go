package layers

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/belay-agent/belay/internal/jsonc"
)

// ApprovalsFile is a tools.json of the user's that holds for one workspace.
func (o Options) ApprovalsFile() string { return filepath.Join(o.ProjectDir, "approvals.json") }

func (o Options) editApprovals(change func(*jsonc.Document, File) error) error {
	if o.ProjectDir == "" {
		return errors.New("there is no folder to keep this project's approvals in")
	}
	return jsonc.Edit(o.ApprovalsFile(), func(doc *jsonc.Document) error {
		var file File
		if err := doc.Decode(&file); err != nil {
			return err
		}
		if file.Version == 0 {
			if err := doc.Set(formatVersion, "version"); err != nil {
				return err
			}
		}
		return change(doc, file)
	})
}

// Remember adds allow rules for this workspace. They are kept outside it, and count from the next Load.
func Remember(o Options, rules []string) error {
	return o.editApprovals(func(doc *jsonc.Document, file File) error {
		for _, rule := range union(nil, rules) {
			if slices.ContainsFunc(file.Permissions.Allow, func(e ruleEntry) bool { return e.Rule == rule }) {
				continue
			}
			if err := doc.Append(rule, "permissions", "allow"); err != nil {
				return err
			}
		}
		return nil
	})
}

// Forget removes remembered allow rules.
func Forget(o Options, rules []string) error {
	return o.editApprovals(func(doc *jsonc.Document, file File) error {
		for i, entry := range slices.Backward(file.Permissions.Allow) {
			if slices.Contains(rules, entry.Rule) {
				doc.Remove(i, "permissions", "allow")
			}
		}
		return nil
	})
}

// RememberGrants adds lasting grants for this workspace, keyed by Bash pattern. The empty pattern
// stands for every command.
func RememberGrants(o Options, grants map[string]Grant) error {
	return o.editGrants(grants, Grant.plus)
}

// ForgetGrants takes back what RememberGrants added.
func ForgetGrants(o Options, grants map[string]Grant) error {
	return o.editGrants(grants, Grant.Minus)
}

func (o Options) editGrants(grants map[string]Grant, combine func(held, given Grant) Grant) error {
	return o.editApprovals(func(doc *jsonc.Document, file File) error {
		for _, pattern := range sortedKeys(grants) {
			keys, held := []string{"sandbox", "commands", pattern}, file.Sandbox.Commands[pattern]
			if pattern == "" {
				keys, held = keys[:1], file.Sandbox.Grant
			}
			if err := setGrant(doc, combine(held, grants[pattern]), keys); err != nil {
				return err
			}
		}
		return nil
	})
}

func setGrant(doc *jsonc.Document, g Grant, keys []string) error {
	if g.String() == "" && len(keys) > 1 {
		doc.Delete(keys...)
		return nil
	}
	for key, values := range g.lists {
		if at := append(slices.Clip(keys), key); len(values) == 0 {
			doc.Delete(at...)
		} else if err := doc.Set(values, at...); err != nil {
			return err
		}
	}
	return nil
}
