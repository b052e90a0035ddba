package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/microflow/microflow/cloud/api"
	"github.com/microflow/microflow/edge/protocol"
)

const defaultAddress = "127.0.0.1:7070"

// tokenFlags give a token. A flag with the token itself would show it to every user of the machine, but is handy for trying things.
type tokenFlags struct{ secret, file string }

func (t *tokenFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.secret, "token", "", "the `token` (default: $MICROFLOW_TOKEN, which other users cannot see)")
	cmd.Flags().StringVar(&t.file, "token-file", "", "read the token from this `file`")
}

var errNoToken = errors.New("a token is needed; set MICROFLOW_TOKEN, or give --token-file")

func (t *tokenFlags) token() (string, error) {
	secret := cmp.Or(t.secret, os.Getenv("MICROFLOW_TOKEN"))
	if t.file != "" {
		text, err := os.ReadFile(t.file)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		secret = strings.TrimPrefix(string(text), "\ufeff")
	}
	if secret = strings.TrimSpace(secret); secret == "" {
		return "", errNoToken
	} else if strings.ContainsFunc(secret, func(c rune) bool { return c < ' ' || c > '~' }) {
		return "", errors.New("a token is one line of ASCII; check MICROFLOW_TOKEN or the file")
	}
	return secret, nil
}

// clusterFlags say how to reach the coordinator.
type clusterFlags struct {
	tokenFlags
	url, authority string
	plaintext      bool
	// ofRuns says that the other side may be a run, which on loopback needs no token.
	ofRuns bool
}

func (c *clusterFlags) add(cmd *cobra.Command) {
	c.tokenFlags.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.url, "url", "", "the coordinator's `URL`, and those of its standbys after commas (default: $MICROFLOW_URL, or http://"+defaultAddress+")")
	flags.StringVar(&c.authority, "ca", "", "trust the authority in this PEM `file` for the coordinator (default: $MICROFLOW_CA, or the system's)")
	addPlaintextFlag(cmd, &c.plaintext)
}

func (c *clusterFlags) resolve() (urls []string, token string, config *tls.Config, err error) {
	for each := range strings.SplitSeq(cmp.Or(c.url, os.Getenv("MICROFLOW_URL"), "http://"+defaultAddress), ",") {
		parsed, err := url.Parse(strings.TrimSpace(each))
		if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, "", nil, errors.New("write the coordinator's URL as https://HOST:PORT, or on this machine, http://" + defaultAddress)
		} else if parsed.Scheme == "http" && !isLoopback(parsed.Hostname()) && !c.plaintext {
			return nil, "", nil, fmt.Errorf("%s would get the token unencrypted; use https, or on a network that you trust, add --plaintext", parsed)
		}
		urls = append(urls, parsed.String())
	}
	if token, err = c.token(); err == nil || c.ofRuns && errors.Is(err, errNoToken) {
		config, err = trusting("--ca", cmp.Or(c.authority, os.Getenv("MICROFLOW_CA")))
	}
	return urls, token, config, err
}

// operator calls a coordinator for a person.
type operator struct {
	*api.Client
	ctx context.Context
}

// operating makes cmd a command that calls the coordinator. Its errors are failures, unless they are of type usage or the API finds the call invalid.
func operating(cmd *cobra.Command, work func(o operator, args []string) error) *cobra.Command {
	return (&clusterFlags{}).bind(cmd, work)
}

// operatingRuns is operating for a command that a microflow run answers too.
func operatingRuns(cmd *cobra.Command, work func(o operator, args []string) error) *cobra.Command {
	return (&clusterFlags{ofRuns: true}).bind(cmd, work)
}

func (c *clusterFlags) bind(cmd *cobra.Command, work func(o operator, args []string) error) *cobra.Command {
	c.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.operate(cmd.Context(), args, work) }
	return cmd
}

// usage marks wrong usage or an invalid flow, in a command whose other errors are failures.
type usage struct{ error }

func (c *clusterFlags) operate(ctx context.Context, args []string, work func(o operator, args []string) error) error {
	urls, token, config, err := c.resolve()
	if err != nil {
		return err
	}
	var wrong usage
	var refusal *api.Error
	switch err := work(operator{api.NewClient(urls, token, config), ctx}, args); {
	case errors.As(err, &wrong):
		return wrong.error
	case token == "" && errors.As(err, &refusal) && refusal.Status == http.StatusUnauthorized:
		return errNoToken
	case err == nil || errors.As(err, &refusal) && refusal.Status == http.StatusBadRequest:
		return err
	default:
		return failure{fmt.Errorf("%w%s", err, protocol.Remedy(err))}
	}
}

// unlessInterrupted waits for something that Ctrl-C does not undo, and then says so.
func (o operator) unlessInterrupted(goesOn string, wait func(operator) error) error {
	var release func()
	o.ctx, release = signal.NotifyContext(o.ctx, os.Interrupt)
	defer release()
	err := wait(o)
	if o.ctx.Err() != nil {
		return errors.New(goesOn)
	}
	return err
}

// watch gets a path again and again until look is done, and says each thing that look returns when it is new.
// What was started goes on without a coordinator, so it also waits a while for one.
func watch[T any](o operator, path string, look func(T) (news []string, done bool, err error)) error {
	const patience = 30 * time.Second
	said, heard := map[string]bool{}, time.Now()
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 200*time.Millisecond) {
		var answer T
		var news []string
		var done bool
		err := o.Call(o.ctx, http.MethodGet, path, nil, &answer)
		if refusal := (&api.Error{}); err == nil {
			heard = time.Now()
			news, done, err = look(answer)
		} else if (!errors.As(err, &refusal) || refusal.Status == http.StatusServiceUnavailable) && time.Since(heard) < patience && o.ctx.Err() == nil {
			news, err = []string{"waiting for a coordinator"}, nil
		}
		current := map[string]bool{}
		for _, line := range news {
			if current[line] = true; !said[line] {
				say("%s", line)
			}
		}
		if said = current; done || err != nil {
			return err
		}
		time.Sleep(wait)
	}
}

// splitName takes FLOW/NAME apart.
func splitName(text, form string) (flow, name string, err error) {
	if flow, name, _ = strings.Cut(text, "/"); flow == "" || name == "" {
		return "", "", usage{fmt.Errorf("write %q as %s; microflow status lists them", text, form)}
	}
	return flow, name, nil
}
