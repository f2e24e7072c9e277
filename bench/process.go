package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// A job is one operation for a writer's process. It travels as a line of
// tab-separated fields, which each peer's language splits without a library.
type job struct {
	op                 op
	table, file, codec string
	layout
}

func (j job) line() string {
	return strings.Join([]string{string(j.op), j.table, j.file, j.codec,
		strings.Join(j.Key, ","), strings.Join(j.OrderBy, ","), strings.Join(j.PartitionBy, ",")}, "\t")
}

func parseJob(line string) (job, error) {
	f := strings.Split(line, "\t")
	if len(f) != 7 {
		return job{}, fmt.Errorf("a job has seven fields: %q", line)
	}
	return job{op(f[0]), f[1], f[2], f[3], layout{names(f[4]), names(f[5]), names(f[6])}}, nil
}

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// A reply is a process's answer to a job.
type reply struct {
	Seconds float64
	PeakRSS int64 // set by a process that started a program for the work
	PID     int   // set by a process that has a server do the work
	Tasks   int   // Weir's pool level at the end
	Updated int64 // rows, as Weir counts them
}

// A process answers each line that it is sent with a line of JSON.
type process struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Scanner
	stderr  bytes.Buffer
	stopped bool
}

func start(ctx context.Context, command []string, env ...string) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	// Empty GC settings are Go's defaults, which the figures are about.
	p.cmd.Env = append(append(os.Environ(), "GOGC=", "GOMEMLIMIT="), env...)
	p.cmd.Stderr = &p.stderr
	// A kill would orphan the JVM or MinIO; the end of input stops them in order.
	p.cmd.Cancel = func() error { return p.in.Close() }
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.out = bufio.NewScanner(out)
	p.in, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return p, p.cmd.Start()
}

// receive decodes the next line of JSON, skipping what libraries print.
func (p *process) receive(into any) error {
	for p.out.Scan() {
		if bytes.HasPrefix(p.out.Bytes(), []byte("{")) {
			return json.Unmarshal(p.out.Bytes(), into)
		}
	}
	return errors.Join(errors.New("the process ended without an answer"), p.out.Err(), p.stop())
}

func (p *process) ask(j job) (reply, error) {
	var r reply
	if _, err := fmt.Fprintln(p.in, j.line()); err != nil {
		return r, errors.Join(err, p.stop())
	}
	if err := p.receive(&r); err != nil {
		return r, err
	}
	if r.PID == 0 {
		r.PID = p.cmd.Process.Pid
	}
	if r.PeakRSS == 0 {
		r.PeakRSS = peakRSS(r.PID)
	}
	return r, nil
}

func (p *process) stop() error {
	if p.stopped {
		return nil
	}
	p.stopped = true
	_ = p.in.Close() // Wait reports what matters
	if err := p.cmd.Wait(); err != nil {
		const shown = 3000
		return fmt.Errorf("%w\n%s", err, p.stderr.Bytes()[max(0, p.stderr.Len()-shown):])
	}
	return nil
}

// peakRSS reads the high-water mark of a running process, or 0 without Linux's
// /proc. Unlike ru_maxrss, it starts afresh at exec.
func peakRSS(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}
