package main

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weirlake/weir/table"
)

// progressBar shows a write's stage, if standard error is a terminal.
type progressBar struct {
	terminal *os.File
	// input measures the reading of input, whose rows are not known ahead. It may be nil.
	input func() (done, total int64)

	mu    sync.Mutex
	stage string
	bar   *progressbar.ProgressBar
}

func newProgressBar(cmd *cobra.Command, input func() (done, total int64)) *progressBar {
	p := &progressBar{input: input}
	if f, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.terminal = f
	}
	return p
}

func (p *progressBar) update(at table.Progress) {
	if p.terminal == nil {
		return
	}
	if at.Stage == "read" && p.input != nil {
		at.Done, at.Total = p.input()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if at.Total == 0 {
		return
	}
	if at.Stage != p.stage {
		p.erase()
		p.stage = at.Stage
		p.bar = progressbar.NewOptions64(at.Total,
			progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(at.Stage),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(at.Done) // a broken terminal must not fail the write
}

// clear takes the bar off the terminal.
func (p *progressBar) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *progressBar) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
