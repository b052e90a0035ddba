package connector

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/program"
	"github.com/microflow/microflow/microflow/internal/schema"
	"github.com/microflow/microflow/microflow/internal/settings"
	"github.com/microflow/microflow/microflow/internal/task"
)

var taskSpec = operator.Spec{
	Name: "task",
	Doc: "Runs a program of your own, in any language. By default it stays running, reads a line of JSON for each record, and answers each with one: " +
		"an object, a list of objects, or `null` for no result. With `args` it is started for each record instead. No shell comes between. See [Tasks](tasks.md).",
	Settings: slices.Concat([]operator.Setting{
		{Name: "command", Doc: "The program and its arguments, as a list. It runs in the flow's directory."},
		{Name: "args", Default: "none", Doc: "More arguments, in which `{name}` stands for that field, and a doubled brace for one. With this list, even an empty one, the program is started for each record."},
		{Name: "stdin", Default: "the record as JSON", Doc: "With `args`, its standard input, such as `'{text}'`."},
		{Name: "output", Default: "`text`, or with `state`, `json`", Doc: "With `args`, what its standard output is: `text` or `lines`, which go `into` the field `stdout`, or `json`, which is an answer like a worker's."},
		{Name: "statuses", Default: "`[0]`", Doc: "With `args`, the exit statuses that mean success."},
		{Name: "env", Default: "none", Doc: "Lines of the form `NAME: value`, for its environment. A secret among them must be a variable.", Local: true},
		{Name: "files", Default: "none", Doc: "Files below the flow's directory that must [travel](tasks.md#where-programs-come-from) with it, besides its program or script."},
		{Name: "makes", Default: "none", Doc: "Lines of the form `field: name.png`. The program gets a path in that field, and [writes a file](tasks.md#files) there."},
		{Name: "takes", Default: "none", Doc: "The fields with files that other tasks have made. The program gets their paths."},
	}, callingSettings),
	Example: operator.Example{
		Vertex: "task:\n  command: [expr]\n  args: ['{amps}', '*', '{volts}']\n  output: json\n  into: watts",
		Input:  "amps,volts\n2,230\n3,400\n",
	},
	Build: buildTask,
}

func buildTask(s *operator.Setup) operator.Definition {
	n, into := s.Settings, ""
	p := program.Program{Command: checkCommand(n.Require("command", "[python3, score.py]")), Dir: s.Dir, Sealed: s.Offer != nil}
	if p.Once = checkOnce(n); p.Once != nil && p.Once.Output != "json" {
		into = "stdout"
	}
	d, request := checkCalling(s, into)
	if p.Timeout = d.Task.Timeout; p.Command == nil {
		return d
	} else if p.Once != nil {
		checkTemplates(n, &p, request)
	}
	d.Program = checkProgram(s, &p)
	env := checkEnvironment(s)
	d.Task.Open = func(e task.Environment) (task.Caller, error) {
		own := p
		for _, name := range slices.Sorted(maps.Keys(env)) {
			value, err := settings.Resolve(env[name])
			if err != nil {
				return nil, fmt.Errorf("env: %w", err)
			}
			own.Env = append(own.Env, name+"="+value)
		}
		return own.Open(e)
	}
	return d
}

// checkCommand returns nil after a mistake.
func checkCommand(n *settings.Node) (command []string) {
	if words := strings.Fields(n.Text); len(words) > 1 {
		n.FailWith("command: ["+strings.Join(words, ", ")+"]", "command is a list, since no shell divides it into words")
		return nil
	}
	mistakes := n.Document().Mistakes()
	for _, item := range n.Elements() {
		command = append(command, item.String(""))
	}
	if n.Document().Mistakes() > mistakes || n.Kind == settings.Broken {
		return nil
	} else if len(command) == 0 || command[0] == "" || strings.ContainsRune(strings.Join(command, ""), 0) {
		n.FailWith("command: [python3, score.py]", "command must name a program")
		return nil
	}
	return command
}

func checkOnce(n *settings.Node) *program.Once {
	if !n.Get("args").Exists() {
		for _, name := range []string{"stdin", "output", "statuses"} {
			if n.Get(name).Exists() {
				n.Get(name).FailWith("args: []", "%s is for a program that is started for each record; remove it, or add args", name)
			}
		}
		return nil
	}
	once := &program.Once{Output: n.Get("output").Choice("text", "text", "lines", "json"), Statuses: []int{0}}
	if n.Get("state").Exists() {
		if once.Output = n.Get("output").Choice("json", "json"); n.Get("stdin").Exists() {
			n.Get("stdin").Failf("standard input has the record and its state; remove stdin or state")
		}
	}
	if statuses := n.Get("statuses").Elements(); len(statuses) > 0 {
		once.Statuses = nil
		for _, status := range statuses {
			once.Statuses = append(once.Statuses, int(status.Int(0, 0, 255)))
		}
	}
	return once
}

var (
	interpreter     = regexp.MustCompile(`^((ba|da|z|k|a|fi)?sh|python[\d.]*|perl|ruby|node|php|Rscript)$`)
	optionWithValue = regexp.MustCompile(`^(-[a-z]*o|-[WX])$`)
	codeOption      = regexp.MustCompile(`^(-[a-z]*[ce]|--eval)$`)
)

const runAsCode = `a record's text would be run as code here; keep the code in command, and give it the field as an argument, as in command: [sh, -c, 'wc -l < "$1"', sh]`

// awaitsCode reports whether some words end in an interpreter and its options, with no script yet.
func awaitsCode(words []string) bool {
	for i, word := range slices.Backward(words) {
		if interpreter.MatchString(filepath.Base(word)) {
			return true
		} else if !strings.HasPrefix(word, "-") && (i == 0 || !optionWithValue.MatchString(words[i-1])) {
			return false
		}
	}
	return false
}

func checkTemplates(n *settings.Node, p *program.Program, request schema.Schema) {
	for _, word := range p.Command {
		for _, name := range task.ParseTemplate(word).Fields {
			if _, found := request.Type(name); found && request.Known && word == "{"+name+"}" {
				n.Get("command").Failf("command is taken as it is written; move %s, and what follows it, to args", word)
			}
		}
	}
	words := slices.Clone(p.Command)
	for _, item := range n.Get("args").Elements() {
		if item.Kind == settings.Map && len(item.Items) == 1 {
			item.Failf("YAML takes {%s} for a map; put it in quotes, as in args: ['{%[1]s}']", item.Items[0].Name)
			continue
		}
		arg := task.ParseTemplate(item.String("")).Check(item, request)
		if last := len(words) - 1; arg.Fields != nil && codeOption.MatchString(words[last]) && awaitsCode(words[:last]) {
			item.Failf(runAsCode)
		}
		p.Once.Args, words = append(p.Once.Args, arg), append(words, item.Text)
	}
	if stdin := n.Get("stdin"); stdin.Exists() {
		p.Once.Stdin = new(task.ParseTemplate(stdin.String("")).Check(stdin, request))
		if p.Once.Stdin.Fields != nil && awaitsCode(words) {
			stdin.Failf(runAsCode)
		}
	}
}

// checkProgram finds the files that travel. It returns the name that a node must offer, if any.
func checkProgram(s *operator.Setup, p *program.Program) (offered string) {
	n, first := s.Settings.Get("command"), p.Command[0]
	p.Files = map[string][]byte{}
	carry := func(at *settings.Node, path string) {
		named := *at
		named.Kind, named.Text, named.Items = settings.Scalar, path, nil
		p.Files[path], _ = s.SideFile(&named)
	}
	bare := filepath.Base(first) == first
	if offered = filepath.Base(first); !bare && s.Travels(first) {
		carry(n, first)
		offered = ""
	} else if _, err := os.Stat(s.Path(first)); err != nil && !bare && !filepath.IsAbs(first) && !s.Generated {
		n.Failf("there is no file %s; a path is relative to the flow file", s.Path(first))
	}
	if script, has := program.Script(p.Command); has && s.Travels(script) {
		carry(n, script)
	} else if _, err := os.Stat(s.Path(script)); has && err != nil && !filepath.IsAbs(script) && !s.Generated {
		n.Warnf("there is no file %s; if it is a script, its path is relative to the flow file", s.Path(script))
	}
	for _, item := range s.Settings.Get("files").Names() {
		if filepath.IsLocal(item.Text) {
			carry(item, item.Text)
		} else {
			item.Failf("%s is not below the flow's directory, so it has no place to travel to; move it there", item.Text)
		}
	}
	if !s.Generated {
		p.Files = nil // they are where the flow is, and may be mended there while it runs
	}
	if s.Offer != nil && !s.Blind {
		confineProgram(n, s.Offer, p, offered)
	}
	return offered
}

func confineProgram(n *settings.Node, offer *operator.Offer, p *program.Program, offered string) {
	if p.Dir = ""; offered == "" {
		if !offer.Brought {
			n.Failf("it may not run %s, which the flow brings; start the node with --allow-programs, or put that in its --task-dir and name it without a path", p.Command[0])
		}
		return
	}
	p.Path = filepath.Join(offer.Dir, offered)
	if info, err := os.Stat(p.Path); offer.Dir == "" || err != nil || !info.Mode().IsRegular() {
		n.Failf("it does not offer the program %s; put that, or a link to it, in %s", offered, cmp.Or(offer.Dir, "a directory that --task-dir names"))
	}
}

var (
	variableName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	secretVariable = regexp.MustCompile(`(?i)((api|access|secret|private)_?key|token|secret|password)$`)
)

func checkEnvironment(s *operator.Setup) map[string]string {
	env := map[string]string{}
	for _, entry := range s.Settings.Get("env").Entries() {
		switch env[entry.Name] = entry.String(""); {
		case !variableName.MatchString(entry.Name):
			entry.Failf("%q cannot name a variable; use letters, digits and _", entry.Name)
		case secretVariable.MatchString(entry.Name) && !strings.Contains(entry.Text, "${"):
			entry.Failf("a secret here would be copied into generated files and the log; take it from a variable, such as ${%s}", entry.Name)
		case s.Offer != nil && !s.Blind && !s.Offer.Sets(entry.Name): // some make any program run other code
			entry.Failf("it may not set the variable %s; start the node with --allow-env %[1]s", entry.Name)
		}
	}
	return env
}
