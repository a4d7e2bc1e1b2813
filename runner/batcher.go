package runner

import (
	"context"
	"sync"
)

// batcher joins the questions that arrive while one is being answered, so that a thousand
// operations do not each ask the broker.
type batcher[Question, Answer any] struct {
	ask     func(context.Context, []Question) ([]Answer, error)
	asking  sync.Mutex
	mutex   sync.Mutex
	waiting *batch[Question, Answer]
}

type batch[Question, Answer any] struct {
	questions []Question
	answers   []Answer
	err       error
	done      chan struct{}
}

// do gives an answer for each question, from a request that began after this call did.
func (b *batcher[Question, Answer]) do(ctx context.Context, questions []Question) ([]Answer, error) {
	b.mutex.Lock()
	leads := b.waiting == nil
	if leads {
		b.waiting = &batch[Question, Answer]{done: make(chan struct{})}
	}
	joined, first := b.waiting, len(b.waiting.questions)
	joined.questions = append(joined.questions, questions...)
	b.mutex.Unlock()
	if leads {
		b.asking.Lock()
		b.mutex.Lock()
		b.waiting = nil
		b.mutex.Unlock()
		joined.answers, joined.err = b.ask(ctx, joined.questions)
		b.asking.Unlock()
		close(joined.done)
	}
	if <-joined.done; joined.err != nil {
		return nil, joined.err
	}
	return joined.answers[first : first+len(questions)], nil
}
