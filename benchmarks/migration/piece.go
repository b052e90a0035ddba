package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/microflow/microflow/microflow"
)

// piece is a process that runs one micro-workflow.
type piece struct {
	*exec.Cmd
	messages bytes.Buffer
	// relieved is when it said that it had been taken over.
	relieved time.Time
}

// Write is its standard error.
func (p *piece) Write(text []byte) (int, error) {
	if bytes.Contains(text, []byte("has been taken over")) {
		p.relieved = time.Now()
	}
	return p.messages.Write(text)
}

func (m *migrator) start(name, how string) (*piece, error) {
	self, err := os.Executable()
	p := &piece{Cmd: exec.Command(self, "piece", filepath.Join(m.dir, name+".yaml"), m.brokers, how)}
	p.Stderr = p
	return p, cmp.Or(err, p.Start())
}

func (p *piece) wait() error {
	if err := p.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, &p.messages)
	}
	return nil
}

func (p *piece) stop() error { return errors.Join(p.Process.Signal(os.Interrupt), p.wait()) }

const restoreRate = 50 << 20

// runPiece is microflow run, with the operators above.
func runPiece(file, brokers string, takeOver bool) error {
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt)
	defer release()
	flow, err := microflow.Load(file, migrationOperators...)
	if err != nil {
		return err
	}
	plan, err := flow.Cut()
	if err != nil {
		return err
	}
	options := microflow.Options{Brokers: []string{brokers}, Notify: func(news string) { fmt.Fprintln(os.Stderr, news) }}
	if takeOver {
		options.TakeOver, options.RestoreRate = true, restoreRate
	}
	_, err = plan.Run(ctx, options)
	return err
}
