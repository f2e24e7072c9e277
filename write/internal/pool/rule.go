package pool

const (
	// busyShare is the utilisation at which the task count rises by step, and
	// the share of the workers' time below which they count as idle.
	busyShare = 0.8
	step      = 2
	// worthwhileGain is the rise in throughput that justifies another step.
	worthwhileGain = 1.1
)

// rule raises the number of tasks, up to a bound.
type rule struct {
	max int
	// probing also steps up while workers are idle, for as long as that helps.
	probing bool
}

// level is what the rule remembers between rounds.
type level struct {
	tasks int
	// before is the throughput ahead of the last step.
	before float64
}

// observation is what one round measured.
type observation struct {
	// utilisation is the share of the tasks' time in which their jobs ran.
	utilisation float64
	// full means that the round had as many tasks as the level allows. Only
	// then do the next two say something about the level.
	full bool
	// workersBusy is the share of the workers' time that the tasks used.
	workersBusy float64
	throughput  float64
}

func (r rule) next(l level, o observation) level {
	switch {
	case o.utilisation >= busyShare:
		l.tasks += step
	case r.probing && o.full && o.workersBusy < busyShare && o.throughput >= worthwhileGain*l.before:
		// A step in proportion keeps its gain above the noise.
		l.tasks += max(step, l.tasks/2)
	default:
		return l
	}
	if o.full {
		l.before = o.throughput
	}
	l.tasks = min(l.tasks, r.max)
	return l
}
