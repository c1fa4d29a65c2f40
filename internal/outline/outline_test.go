package outline

import (
	"strings"
	"testing"
)

func TestDeclarations(t *testing.T) {
	for name, c := range map[string][2]string{
		"a.go":   {"package a\nconst (\n\tx = 1\n)\ntype Set[T any] struct{}\nfunc (s *Set[T]) Add(v T) {\n\tvar n int\nfunc New() (a, b int) {", "type Set; func Set.Add; func New"},
		"a.py":   {"class A(B):\n    async def run(self):\n        # def not\n            def inner():", "class A; def run"},
		"a.rs":   {"pub(crate) struct S;\nimpl Display for S {\n    pub async fn go(&self) {\n        const N: u8 = 1;", "struct S; impl Display for S; fn go"},
		"a.ts":   {"export default class A {\n  async load(id: string): Promise<void> {\n    if (id) {\n    const x = f(1);\n  it('x', () => {\nexport const b = () => {", "class A; load(); const b"},
		"A.java": {"public final class A {\n    public static void main(String[] args)\n    {\n        run(args);\n        } else if (x) {", "class A; main()"},
		"a.c":    {"#include <a.h>\nint proto(void);\nstatic char *name(int i)\n{\n\twhile (i) {\n/* a note (or two)", "name()"},
		"a.sh":   {"build() {\nfunction clean {", "build(); function clean"},
		"a.md":   {"# Title\n```\n# comment\n```\n#tag\n## Use", "# Title; ## Use"},
	} {
		language := For(name)
		var found []string
		for line := range strings.SplitSeq(c[0], "\n") {
			if declared := language.Declaration(line); declared != "" {
				found = append(found, declared)
			}
		}
		if got := strings.Join(found, "; "); got != c[1] {
			t.Errorf("%s: got %q, want %q", name, got, c[1])
		}
	}
}
