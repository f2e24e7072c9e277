package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	mib   = 1 << 20
	blank = "-"
)

// printTable writes Markdown that is also aligned as plain text.
func printTable(title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	rule := make([]string, len(header))
	rows = append([][]string{header, rule}, rows...)
	for i := range rule {
		for _, row := range rows {
			rule[i] = max(rule[i], strings.Repeat("-", utf8.RuneCountInString(row[i])))
		}
	}
	fmt.Printf("\n### %s\n\n", title)
	for _, row := range rows {
		for i, cell := range row {
			fmt.Printf("| %-*s ", len(rule[i]), cell)
		}
		fmt.Println("|")
	}
}

func figure(format string, value float64) string {
	if value == 0 {
		return blank
	}
	return fmt.Sprintf(format, value)
}

func mebibytes(bytes int64) string { return figure("%.1f", float64(bytes)/mib) }

func ratio[T int | int64 | float64](value, base T) string {
	if base == 0 {
		return blank
	}
	return figure("%.2fx", float64(value)/float64(base))
}

// percentile is the value at rank p, from 0 to 1, of a measure of some items.
func percentile[T any, V cmp.Ordered](items []T, p float64, measure func(T) V) V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = measure(item)
	}
	slices.Sort(values)
	return values[min(int(p*float64(len(values))), len(values)-1)]
}

func median[T any, V cmp.Ordered](items []T, measure func(T) V) V {
	return percentile(items, 0.5, measure)
}

func seconds(s sample) float64 { return s.Seconds }
func peak(s sample) int64      { return s.PeakRSS }
func dataSize(s sample) int64  { return s.Data }

// summarise gives each writer's figures for an operation: medians, but the highest RSS.
func summarise(samples []sample, o op) []sample {
	var writers []string
	groups := map[string][]sample{}
	for _, s := range samples {
		if s.Op == o {
			if groups[s.Writer] == nil {
				writers = append(writers, s.Writer)
			}
			groups[s.Writer] = append(groups[s.Writer], s)
		}
	}
	var summary []sample
	for _, w := range writers {
		group := groups[w]
		s := group[len(group)-1]
		s.Seconds, s.PeakRSS = median(group, seconds), percentile(group, 1, peak)
		s.Written, s.Data = median(group, func(s sample) int64 { return s.Written }), median(group, dataSize)
		summary = append(summary, s)
	}
	return summary
}

var timedOps = []op{opLoad, opUpsert, opDelete}

// printSamples shows one comparison. Its ratios are to the first writer.
func printSamples(title string, samples []sample) {
	var rows [][]string
	for _, o := range timedOps {
		summary := summarise(samples, o)
		for _, s := range summary {
			first := summary[0]
			rows = append(rows, []string{
				string(o),
				s.Writer,
				figure(
					"%.3f",
					s.Seconds,
				),
				ratio(s.Seconds, first.Seconds),
				mebibytes(s.PeakRSS),
				ratio(s.PeakRSS, first.PeakRSS),
				mebibytes(s.Written),
				mebibytes(s.Data),
				figure("%.0f", float64(s.Tasks)),
			})
		}
	}
	printTable(
		title,
		[]string{
			"Operation",
			"Writer",
			"Seconds",
			"Time ratio",
			"Peak RSS MiB",
			"RSS ratio",
			"Written MiB",
			"Data columns MiB",
			"Tasks",
		},
		rows,
	)
}

var standingHeader = []string{
	"Scenario",
	"Operation",
	"Seconds",
	"Fastest peer",
	"Its seconds",
	"Speed-up",
	"RSS / leanest peer's",
	"Data / smallest peer's",
	"Floor",
	"DuckDB",
	"Lance",
}

// standing sets Weir against the best copy-on-write peer by each measure, and
// beside the seconds of the writers that do another job.
func standing(samples []sample) (rows [][]string) {
	for _, o := range timedOps {
		summary := summarise(samples, o)
		rivals := slices.DeleteFunc(slices.Clone(summary), func(s sample) bool { return s.role != rival })
		if len(rivals) == 0 || summary[0].role != subject {
			continue
		}
		ours, data := summary[0], blank
		if o == opLoad { // later commits write only part of a table, and each writer another part
			data = ratio(ours.Data, percentile(rivals, 0, dataSize))
		}
		fastest := slices.MinFunc(rivals, func(a, b sample) int { return cmp.Compare(a.Seconds, b.Seconds) })
		row := []string{ours.Scenario, string(o), figure("%.3f", ours.Seconds),
			fastest.Writer, figure("%.3f", fastest.Seconds), ratio(fastest.Seconds, ours.Seconds),
			ratio(ours.PeakRSS, percentile(rivals, 0, peak)), data}
		for _, name := range []string{floorName, "duckdb", "lance"} {
			row = append(row, blank)
			if i := slices.IndexFunc(summary, func(s sample) bool { return s.Writer == name }); i >= 0 {
				row[len(row)-1] = figure("%.3f", summary[i].Seconds)
			}
		}
		rows = append(rows, row)
	}
	return rows
}
