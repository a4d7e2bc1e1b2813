package contracttest

import "context"

// TestingT is the part of *testing.T that Subtests uses. It keeps package testing out of programs
// that import this one.
type TestingT[T any] interface {
	Context() context.Context
	Helper()
	Log(args ...any)
	Error(args ...any)
	Skip(args ...any)
	Run(name string, test func(T)) bool
}

// Subtests runs a contract once, and reports each scenario as the subtest operation/scenario.
// Whichever of them -run selects, t itself fails unless the whole contract was proved.
func Subtests[T TestingT[T]](t T, options Options) *Result {
	t.Helper()
	suite, err := Load(t.Context(), options)
	if err != nil {
		t.Error(err)
		return Refused(t.Context(), options, err)
	}
	if warnings := suite.WarningText(); warnings != "" {
		t.Log(warnings)
	}
	result := suite.Run(t.Context())
	for _, c := range suite.Cases() {
		t.Run(c.Operation+"/"+c.Scenario, func(t T) {
			t.Helper()
			switch outcome := OutcomeOf(result, c); {
			case outcome.Failed:
				t.Error(outcome.Account)
			case outcome.Skipped:
				t.Skip(outcome.Account)
			default:
				t.Log(outcome.Account)
			}
		})
	}
	if err := Proved(result); err != nil {
		t.Error(err)
	}
	return result
}

// WarningText is the Warnings as the command line prints them.
func (s *Suite) WarningText() string { return (&DocumentError{s.Warnings}).Error() }
