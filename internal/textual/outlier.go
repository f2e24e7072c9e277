package textual

// class groups the values that one type could hold.
type class int

const (
	numbers class = iota
	localMoments
	zonedMoments
	otherValues
	classCount
)

// tally counts the values of a class.
type tally struct {
	count int
	first *Example
}

func (t *tally) merge(other tally) {
	t.count += other.count
	if t.first == nil || other.first != nil && other.first.Line < t.first.Line {
		t.first = other.first
	}
}

// count records a value of some kinds.
func (s *Survey) count(kind kinds, text string, at *Place) {
	s.kinds |= kind
	t := &s.tallies[classOf(kind)]
	t.count++
	keepFirst(&t.first, text, at)
}

func classOf(kind kinds) class {
	switch kind & sawValue {
	case sawNumber, sawNonFinite:
		return numbers
	case sawDate, sawLocalTime:
		return localMoments
	case sawZonedTime:
		return zonedMoments
	}
	return otherValues
}

// commonestClass is the class of numbers or moments that has the most values.
func (s *Survey) commonestClass() class {
	commonest := numbers
	for c := range otherValues {
		if s.tallies[c].count > s.tallies[commonest].count {
			commonest = c
		}
	}
	return commonest
}

// Outlier returns the first value that differs from the majority of a whole column,
// of which s is a part, if that majority is numbers or dates. It also says which.
func (s *Survey) Outlier(whole *Survey) (first *Example, majority string) {
	commonest := whole.commonestClass()
	if whole.outliers(commonest).count > whole.tallies[commonest].count {
		return nil, ""
	}
	return s.outliers(commonest).first, [...]string{"numbers", "dates or local times", "times with a zone"}[commonest]
}

func (s *Survey) outliers(usual class) (outliers tally) {
	for c := range classCount {
		if c != usual {
			outliers.merge(s.tallies[c])
		}
	}
	return outliers
}
