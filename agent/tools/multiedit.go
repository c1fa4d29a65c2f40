package tools

import (
	"errors"
	"fmt"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

type multiEdit struct{ *Set }

func (multiEdit) Spec() providers.Tool {
	return spec("MultiEdit", "Several Edits to one file, each on the result of the one before. All apply or none does.",
		required("file_path", aString, ""), required("edits", listOf(replacementParams()...), ""))
}

func (t multiEdit) rewrite(file original, args call.Args) (content, summary string, err error) {
	edits := args.(*call.MultiEdit).Edits
	if len(edits) == 0 {
		return "", "", errors.New("edits is empty. Give at least one")
	}
	for i, r := range edits {
		if file.content, _, err = t.replace(file, r); err != nil {
			return "", "", fmt.Errorf("edit %d of %d failed, so none was applied: %w", i+1, len(edits), err)
		}
		file.exists = true
	}
	return file.content, fmt.Sprintf("Made %s in %s.", count(len(edits), "edit"), file.name), nil
}
