//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// TestTheTutorial does what the page says, outside the checkout. A block of sh is run, and must print the plain
// block after it, if there is one. A diff is applied to the flow, and any other block saved under the name before it.
func TestTheTutorial(t *testing.T) {
	withoutKafka(t)
	page := strings.NewReplacer("127.0.0.1:9092", standIn(t), "127.0.0.1:7070", "127.0.0.1:"+freePort(t)).Replace(readFile(t, "../../docs/tutorial.md"))
	blocks := regexp.MustCompile("(?s)(?:`([\\w.]+)`:\n\n)?```(\\w*)\n(.*?)```\n(?:\n```\n(.*?)```\n)?").FindAllStringSubmatch(page, -1)
	if len(blocks) < 10 {
		t.Fatal("the page's blocks were not found")
	}
	sh := openTerminal(t)
	for _, block := range blocks {
		switch file, language, text, shown := block[1], block[2], block[3], block[4]; {
		case language == "sh":
			sh.expect(text, shown)
		case language == "diff":
			must(t, os.WriteFile(filepath.Join(sh.dir, "flow.yaml"), []byte(patch(t, readFile(t, sh.dir, "flow.yaml"), text)), 0o666))
		case file != "":
			must(t, os.WriteFile(filepath.Join(sh.dir, file), []byte(text), 0o666))
		default:
			t.Fatalf("the page does not say what to do with:\n%s", text)
		}
	}
	sh.expect("wait\n", "")
}

func patch(t *testing.T, text, diff string) string {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	if strings.Count(text, before) != 1 {
		t.Fatalf("this has no one place in the flow:\n%s", diff)
	}
	return strings.Replace(text, before, after, 1)
}

// terminal is one Bash, so that variables and jobs last from one command to the next.
type terminal struct {
	*testing.T
	dir    string
	keys   io.Writer
	screen transcript
}

func openTerminal(t *testing.T) *terminal {
	sh := &terminal{T: t, dir: t.TempDir()}
	bash := exec.Command("bash")
	bash.Dir, bash.Stdout, bash.Stderr, bash.SysProcAttr = sh.dir, &sh.screen, &sh.screen, &syscall.SysProcAttr{Setpgid: true}
	var err error
	sh.keys, err = bash.StdinPipe()
	must(t, err)
	must(t, bash.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) // with its jobs
		_ = bash.Wait()
	})
	return sh
}

// expect takes … for any text. Commands may fail only if an error is shown. One that only looks is repeated, as a person would.
func (sh *terminal) expect(commands, shown string) {
	pattern := strings.NewReplacer("…\n", `(?:.*\n)*`, " …\n", ` .*\n`).Replace(regexp.QuoteMeta(shown))
	want, fails := regexp.MustCompile(`\A`+pattern+`\z`), strings.Contains(shown, "microflow: ")
	var printed string
	asShown := func() bool {
		var failed bool
		printed, failed = sh.enter(commands)
		return failed == fails && (shown == "" || want.MatchString(printed))
	}
	explain := func() string {
		logs, _ := sh.enter("tail *.log\n")
		return fmt.Sprintf("%sprinted:\n%s\nand the page shows:\n%s\n%s", commands, printed, shown, logs)
	}
	if regexp.MustCompile(`\A(cat \S+|microflow status)\n\z`).MatchString(commands) {
		eventually(sh.T, asShown, explain)
	} else if !asShown() {
		sh.Fatal(explain())
	}
}

func (sh *terminal) enter(commands string) (printed string, failed bool) {
	for command := range strings.Lines(commands) {
		from := len(sh.screen.String())
		_, err := io.WriteString(sh.keys, command+`printf '\0%d\0' $?`+"\n")
		must(sh.T, err)
		var parts []string
		eventually(sh.T, func() bool {
			parts = strings.Split(sh.screen.String()[from:], "\x00")
			return len(parts) == 3
		}, func() string { return command + "has not ended:\n" + parts[0] })
		printed, failed = printed+parts[0], failed || parts[1] != "0"
	}
	return printed, failed
}
