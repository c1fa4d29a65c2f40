package family

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

func processes() map[int]int {
	parents := map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); pid > 0 && len(fields) > 1 && fields[0] != "Z" {
			parents[pid], _ = strconv.Atoi(fields[1])
		}
	}
	return parents
}

// start runs a script that prints a line of the ids of what it started.
func start(t *testing.T, script string, watcher io.Writer) (f *Family, ended func()) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	cmd := exec.Command(testenv.Need(t, "bash"), "-c", script)
	cmd.Stdout = w
	f, err = Table(processes).Start(cmd, watcher)
	if w.Close(); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(r).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return f, func() {
		t.Helper()
		for word := range strings.FieldsSeq(line) {
			pid, _ := strconv.Atoi(word)
			for deadline := time.Now().Add(20 * time.Second); processes()[pid] != 0; time.Sleep(5 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("process %d of %q lives on", pid, script)
				}
			}
		}
	}
}

// scattered starts an orphan, a child in a session of its own and one in a group of its own.
const scattered = `a=$(sleep 60 >/dev/null & echo $!); setsid sleep 60 & b=$!; set -m; sleep 60 & echo $a $b $!; wait`

func TestKillEndsAll(t *testing.T) {
	f, ended := start(t, scattered, io.Discard)
	if members := f.Members(); len(members) != 4 || slices.Index(members, f.cmd.Process.Pid) > 1 { // only the orphan is as high up
		t.Errorf("members: %v", members)
	}
	f.Kill()
	if code, err := f.Wait(); code != 137 || err != nil {
		t.Errorf("code %d, %v", code, err)
	}
	ended()
}

func TestTheRestEndWithTheFirst(t *testing.T) {
	f, ended := start(t, "set -m; sleep 60 & echo $!; exit 3", io.Discard)
	if code, err := f.Wait(); code != 3 || err != nil {
		t.Errorf("code %d, %v", code, err)
	}
	ended()
}

func TestTheWatcherEndsWhatIsLeft(t *testing.T) {
	var news bytes.Buffer
	f, ended := start(t, scattered, &news)
	Table(processes).Watch(&news)
	ended()
	if code, err := f.Wait(); code != 137 || err != nil {
		t.Errorf("code %d, %v", code, err)
	}
}
