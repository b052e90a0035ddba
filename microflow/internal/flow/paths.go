package flow

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/microflow/microflow/microflow/internal/operator"
)

// checkPaths reports a sink that would destroy the flow's own input, or another sink's output.
func (l *loader) checkPaths() {
	owners := map[string]string{identity(l.doc.File): "the flow file itself"}
	type glob struct{ pattern, vertex string }
	var globs []glob
	var stdin, stdout *Vertex
	for _, v := range l.Vertices {
		for path := range v.sideFiles {
			owners[identity((&operator.Setup{Dir: l.Dir}).Path(path))] = fmt.Sprintf("read by %q", v.Name)
		}
		switch {
		case v.Role != operator.RoleSource || v.Path == "":
		case v.Path == operator.StandardStream && stdin != nil:
			v.settings.Get("path").Failf("%q already reads standard input; let both branches read from that vertex", stdin.Name)
		case v.Path == operator.StandardStream:
			stdin = v
		default:
			path := identity(v.Path)
			owners[path] = fmt.Sprintf("the input of %q", v.Name)
			if strings.ContainsAny(v.Path, "*?[") {
				globs = append(globs, glob{path, v.Name})
			}
		}
	}
	for _, v := range l.Vertices {
		if v.Role != operator.RoleSink || v.Path == "" || v.Path == os.DevNull {
			continue
		}
		n := v.settings.Get("path")
		if v.Path == operator.StandardStream {
			if stdout != nil {
				n.Warnf("%q also writes to standard output, and their lines will mix in no fixed order; for a fixed one, use one sink with from: [a, b]", stdout.Name)
			}
			stdout = v
			continue
		}
		path := identity(v.Path)
		for _, source := range globs {
			if matches, _ := filepath.Match(source.pattern, path); matches {
				owners[path] = fmt.Sprintf("among the inputs of %q", source.vertex)
			}
		}
		if owner, taken := owners[path]; taken {
			n.Failf("%q would overwrite %s, which is %s; choose another path", v.Name, v.Path, owner)
		}
		owners[path] = fmt.Sprintf("the output of %q", v.Name)
	}
}

// identity returns one spelling for all the paths of a file, which need not exist yet.
func identity(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(identity(dir), filepath.Base(path))
	}
	return path
}
