package notebook

import (
	"strings"
	"testing"
)

func TestARepeatedKeyIsReadAsJupyterDoesAndNotEdited(t *testing.T) {
	n, err := Parse(`{"cells":[{"cell_type":"code","source":"first","source":["la","st"],"SOURCE":"other"}]}`)
	if err != nil || n.Cells[0].Source != "last" {
		t.Fatalf("got %+v, %v", n, err)
	}
	if text, err := n.Replace(0, "new", ""); err == nil || !strings.Contains(err.Error(), "repeats a key") {
		t.Errorf("got %s, %v", text, err)
	}
}
