package schedule

import (
	"slices"
	"time"

	"example.com/contract-test/scenarios/contract"
)

// View is what a run can see of one probe. The zero View sees records only.
type View struct {
	// Attempts and Effects are true when the stand-in sees the probe's attempts, or that it was handled.
	Attempts, Effects bool
	// Move is how long a broker that dead-letters by itself waits after the last attempt, unless the service sets that wait.
	Move time.Duration
}

// SeenThrough hides the steps that cannot be seen, adds the broker's own wait, and says how each step is timed.
// It gives a second schedule where the service may have replaced that wait with its next delay.
func (s Schedule) SeenThrough(view View) []Schedule {
	s.view = view
	steps := make([]Step, 0, len(s.Steps))
	anchor := -1
	for _, step := range s.Steps {
		if step.Sees == Attempt && !view.Attempts || step.Sees == Effect && !view.Effects {
			continue
		}
		switch step.After = anchor; {
		case step.Sees == DeadLetter && view.Attempts:
			step.Deadline = s.operation.DeadLetter.Wait
		case step.Sees == DeadLetter && s.Outcome == contract.Rejected && s.Shape == contract.InProcess && s.operation.Retry != nil && !s.operation.Unlimited():
			// Only its time tells it from the end of the retries.
			step.Deadline, step.Before = 0, UsingUp(s.operation, s.Shape).Total
		case step.Sees == Reply && s.UsesUp() && !view.Attempts:
			// With no dead letter to come, only this can end the last wait.
			step.Deadline = 0
		case step.Sees == Retry && view.Attempts:
			step.Deadline = contract.Longest
		case anchor < 0 && step.Waits == 0 && step.Sees != DeadLetter:
			// The time to pick a message up is no part of the policy.
			step.Deadline = contract.Longest
		}
		if step.Anchors() {
			anchor = len(steps)
		}
		steps = append(steps, step)
	}
	if len(steps) == 0 && s.mustShow {
		return nil
	}
	if s.Steps = steps; view.Move == 0 || !s.Shows(DeadLetter) {
		return []Schedule{s}
	}
	move := contract.Wait{Due: view.Move}
	if view.Attempts || s.Quiet.Due == 0 || s.Quiet == move {
		return []Schedule{s.delayed(contract.Wait{Due: max(view.Move, s.Quiet.Most())})}
	}
	return []Schedule{s.delayed(move), s.delayed(s.Quiet)}
}

// delayed puts one more wait before the dead letter.
func (s Schedule) delayed(wait contract.Wait) Schedule {
	s.Steps = slices.Clone(s.Steps)
	for i := range s.Steps {
		switch step := &s.Steps[i]; {
		case step.Sees != DeadLetter:
		case step.Deadline > 0:
			step.Deadline += wait.Most()
		default:
			step.wait(wait)
		}
	}
	return s
}
