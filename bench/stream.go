package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/source/kafka"
	"github.com/weirlake/weir/table"
)

const (
	streamRate   = 100_000 // rows a second, at scale 1
	streamMemory = "256MiB"
)

// A streamCommit is a commit as the bench saw it.
type streamCommit struct {
	kafka.Commit
	at       time.Duration // since the first message was sent
	messages int64         // in all commits so far
}

// stream sends a steady load to weir stream, and reports how far behind it is after each commit.
func (b *bench) stream(ctx context.Context) error {
	formats, err := choose(b.cases, streamFormats, func(f streamFormat) string { return f.name })
	if err != nil {
		return err
	}
	for _, format := range formats {
		if err := b.streamIn(ctx, format); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) streamIn(ctx context.Context, format streamFormat) error {
	s := format.scenario().scaled(b.scale)
	half := max(1, int(streamRate*b.scale/2))
	s.count, s.inserted = half, (float64(half)-0.5)/float64(s.rows) // a share is rounded up
	m, url := newModel(s), b.newURL()
	command := weir("", tuning{CLI: filepath.Join(b.scratch, "weir")})
	if err := errors.Join(command.prepare(ctx), b.loadStreamed(ctx, url, m)); err != nil {
		return err
	}
	log.Printf("stream: encoding %v of messages", b.duration)
	seconds := int(math.Ceil(b.duration.Seconds()))
	f, err := newFeed(filepath.Join(b.scratch, "messages"), format, m, 2*half, seconds)
	if err != nil {
		return err
	}
	defer f.broker.Close()
	syscall.Sync()
	arguments := []string{
		command.tuning.CLI, "stream", url, "--json", "--memory", streamMemory, "--temp-dir", b.scratch,
		"--brokers", strings.Join(f.broker.ListenAddrs(), ","), "--topic", feedTopic, "--format", format.name,
	}
	if format.name != "json" {
		registry := newRegistry()
		defer registry.Close()
		arguments = append(arguments, "--schema-registry", registry.URL())
	}
	p, err := start(ctx, arguments)
	if err != nil {
		return err
	}
	commits, rss, err := follow(ctx, p, f)
	if err != nil {
		return err
	}
	want, err := m.digest()
	if err != nil {
		return err
	}
	if got, err := scanDigest(ctx, url, s, nil); err != nil || got != want {
		return errors.Join(err, fmt.Errorf("the table has %+v, and the model %+v", got, want))
	}
	title := b.title(fmt.Sprintf("Stream of %d rows/s as %s in %s", f.rate, format.name, streamMemory), s)
	printCommits(title, s, f, commits)
	cpu := p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	printTable("The whole run", []string{"Messages", "Sent in, s", "Weir's CPU, s", "Peak RSS, MiB"}, [][]string{{
		fmt.Sprint(f.messages), fmt.Sprintf("%.1f", f.took.Seconds()),
		fmt.Sprintf("%.1f", cpu.Seconds()), mebibytes(rss),
	}})
	return nil
}

func (b *bench) loadStreamed(ctx context.Context, url string, m *model) error {
	rows := m.next(opLoad)
	defer rows.Release()
	config := m.config()
	config.Type = table.Type(b.tableType)
	t, err := table.Create(ctx, url, rows.Schema(), config, &table.Options{Compression: b.codec})
	if err != nil {
		return err
	}
	_, err = t.Insert(ctx, []array.RecordReader{rows}, nil)
	return errors.Join(err, t.Close())
}

// follow sends the feed, reads commits until they hold all of it, and ends the process.
func follow(ctx context.Context, p *process, f *feed) (commits []streamCommit, rss int64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }) // it may have ended
	began := time.Now()
	group.Go(func() error { return f.send(ctx, began) })
	group.Go(func() error {
		for messages := int64(0); messages < f.messages; {
			var c kafka.Commit
			if err := p.receive(&c); err != nil {
				return err
			}
			messages += c.Messages
			commits = append(commits, streamCommit{c, time.Since(began), messages})
			if err := f.trim(c.Offsets); err != nil {
				return err
			}
		}
		rss = peakRSS(p.cmd.Process.Pid)
		return nil
	})
	err = group.Wait()
	return commits, rss, errors.Join(err, p.stop())
}

func printCommits(title string, s scenario, f *feed, commits []streamCommit) {
	var rows [][]string
	stored := int64(s.rows)
	for _, c := range commits {
		stored += c.Inserted
		// The newest message of a commit was due at this time.
		due := float64(c.messages) / float64(f.rate)
		backlog := max(0, (c.at-c.Took).Seconds()-due)
		rows = append(rows, []string{
			fmt.Sprintf("%.1f", c.at.Seconds()), fmt.Sprint(c.Messages), fmt.Sprint(c.Updated), fmt.Sprint(stored),
			fmt.Sprintf("%.2f", c.Took.Seconds()), fmt.Sprintf("%.2f", backlog), mebibytes(c.BytesSpilled),
		})
	}
	header := []string{
		"Committed at, s", "Messages", "Updated", "Table rows", "Commit, s", "Backlog, s", "Spilled, MiB",
	}
	printTable(title, header, rows)
}
