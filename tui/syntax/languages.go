package syntax

// language is what the scanner knows of one. Lists of words are separated by blanks.
type language struct {
	names, keywords string
	comments        []string
	block           [2]string
	// quotes open strings that end on their line, and long those that may run over several.
	quotes string
	long   []string
	// raw is the quote inside which a backslash escapes nothing.
	raw string
	// rawLong opens and closes a long string in which a backslash escapes nothing.
	rawLong [2]string
	// joiners are the marks that are part of a word, as in runs-on or /usr/local.
	joiners string
	// patterns is for languages where a slash may open a regular expression.
	patterns bool
	// keys colours the name before a colon or an equals sign.
	keys bool
	// bareWords is for languages where a number is a word like any other.
	bareWords bool
	// lifetimes is for languages where an apostrophe may stand alone.
	lifetimes bool
	anyCase   bool
	diff      bool
}

const (
	constants = "true false nil null None True False NULL nullptr undefined iota"
	cLike     = "break case catch class const continue default do else enum finally for if import new private " +
		"protected public return static switch this throw try void while "
)

var languages = [...]language{
	{
		names: "go golang", comments: []string{"//"}, block: [2]string{"/*", "*/"}, quotes: `"'`, long: []string{"`"}, raw: "`",
		keywords: "break case chan const continue default defer else fallthrough for func go goto if import interface " +
			"map package range return select struct switch type var",
	},
	{
		names: "python py python3 starlark", comments: []string{"#"}, quotes: `"'`, long: []string{`"""`, `'''`},
		keywords: "and as assert async await break class continue def del elif else except finally for from global if " +
			"import in is lambda nonlocal not or pass raise return try while with yield",
	},
	{
		names: "javascript js jsx mjs cjs typescript ts tsx", comments: []string{"//"}, block: [2]string{"/*", "*/"},
		quotes: `"'`, long: []string{"`"}, patterns: true,
		keywords: cLike + "as async await delete export extends from function implements in instanceof interface let " +
			"of readonly super type typeof var yield",
	},
	{
		names: "rust rs", comments: []string{"//"}, block: [2]string{"/*", "*/"}, quotes: "'", lifetimes: true,
		long: []string{`"`}, rawLong: [2]string{`r#"`, `"#`},
		keywords: "as async await break const continue crate dyn else enum extern fn for if impl in let loop match mod " +
			"move mut pub ref return self Self static struct super trait type unsafe use where while",
	},
	{
		names: "c h cpp c++ cc hpp objc", comments: []string{"//"}, block: [2]string{"/*", "*/"}, quotes: `"'`,
		keywords: cLike + "auto bool char constexpr define delete double endif extern float goto ifdef ifndef include " +
			"inline int long namespace short sizeof struct template typedef typename union unsigned using virtual",
	},
	{
		names: "java csharp cs c# dart groovy", comments: []string{"//"}, block: [2]string{"/*", "*/"}, quotes: `"'`,
		long: []string{`"""`},
		keywords: cLike + "abstract async await bool boolean double extends final foreach implements in instanceof int " +
			"interface long namespace override package readonly record super throws using var",
	},
	{
		names: "kotlin kt swift scala", comments: []string{"//"}, block: [2]string{"/*", "*/"}, quotes: `"'`, long: []string{`"""`},
		keywords: cLike + "as def extends extension fun func guard in interface is let match object override package " +
			"protocol self struct suspend trait val var when",
	},
	{
		names: "php", comments: []string{"//", "#"}, block: [2]string{"/*", "*/"}, quotes: `"'`,
		keywords: cLike + "as echo elseif extends fn foreach function implements interface match namespace use",
	},
	{
		names: "ruby rb elixir ex exs", comments: []string{"#"}, quotes: `"'`,
		keywords: "and begin case class def defmodule defp do else elsif end ensure fn if in module not or raise " +
			"require rescue return self then unless until when while yield",
	},
	{
		names: "lua", comments: []string{"--"}, block: [2]string{"--[[", "]]"}, quotes: `"'`,
		keywords: "and break do else elseif end for function if in local not or repeat return then until while",
	},
	{
		names: "sh bash zsh shell console fish make makefile", comments: []string{"#"}, quotes: `"'`, raw: "'", bareWords: true,
		joiners: "-./$", keywords: "case do done elif else esac export fi for function if in local return then until while",
	},
	{
		names: "powershell ps1 pwsh", comments: []string{"#"}, block: [2]string{"<#", "#>"}, quotes: `"'`, raw: "'",
		anyCase: true, bareWords: true, keywords: "catch else elseif foreach function if in param return try while",
	},
	{
		names: "dockerfile docker", comments: []string{"#"}, quotes: `"'`, bareWords: true,
		keywords: "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL RUN USER VOLUME WORKDIR",
	},
	{
		names: "sql postgresql mysql sqlite", comments: []string{"--"}, block: [2]string{"/*", "*/"}, quotes: `'`, raw: "'", anyCase: true,
		keywords: "add alter and as begin by case commit create default delete desc distinct drop else end exists from " +
			"group having in index inner insert into is join key left like limit not on or order primary references " +
			"select set table then union unique update values when where with",
	},
	{
		names: "rego", comments: []string{"#"}, quotes: `"`, long: []string{"`"}, raw: "`",
		keywords: "as contains default else every if import in not package some with",
	},
	{
		names: "hcl terraform tf", comments: []string{"#", "//"}, block: [2]string{"/*", "*/"}, quotes: `"`, keys: true,
		keywords: "data for if in locals module output provider resource terraform variable",
	},
	{
		names: "protobuf proto graphql", comments: []string{"//", "#"}, block: [2]string{"/*", "*/"}, quotes: `"`,
		keywords: "enum import message mutation oneof option package query repeated returns rpc service syntax type",
	},
	{names: "json jsonc json5 jsonl", comments: []string{"//"}, block: [2]string{"/*", "*/"}, quotes: `"`, keys: true},
	{names: "yaml yml toml ini conf env", comments: []string{"#"}, quotes: `"'`, raw: "'", keys: true, bareWords: true, joiners: "-./"},
	{names: "css scss less", block: [2]string{"/*", "*/"}, quotes: `"'`, keys: true, bareWords: true, joiners: "-"},
	{names: "html xml svg vue svelte", block: [2]string{"<!--", "-->"}, quotes: `"`, bareWords: true},
	{names: "diff patch", diff: true},
}
