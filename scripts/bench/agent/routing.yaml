# Inputs and their categories, all model-labelled.
name: routing
router:
  model: smollm2-tools:1.7b
  default_category: general
  categories:
    code:
      description: "Programming, debugging, databases and developer tools."
      keywords: [traceback]
      examples: ["Why is my regex so slow?", "Sort a map by value in Go."]
    writing:
      description: "Drafting, editing or summarising a text."
      examples: ["Draft a notice about the broken lift.", "Give my essay a livelier opening."]
    translation:
      description: "Putting words into another language."
      examples: ["What's 'windowsill' in Swedish?", "Put this sign into Korean."]
    maths:
      description: "Calculations, equations and proofs."
      examples: ["Factor 391.", "Show that there are infinitely many odd squares."]
    general:
      description: "Anything else."
      examples: ["Why is the sea salty?", "Any tips for a weekend in Porto?"]
tasks:
  - {id: code-1, category: code, input: "Why does my Python loop skip the last element?"}
  - {id: code-2, category: code, input: "Write a function that reverses a linked list."}
  - {id: code-3, category: code, input: "How do I undo my last commit?"}
  - {id: code-4, category: code, input: "This throws a NullPointerException in line 40, any idea?"}
  - {id: code-5, category: code, input: "What's the difference between a mutex and a semaphore?"}
  - {id: code-6, category: code, input: "Refactor this class so that it takes its logger as an argument."}
  - {id: code-7, category: code, input: "My Docker build fails at the npm install step."}
  - {id: code-8, category: code, input: "Convert this callback code to async/await."}
  - {id: code-9, category: code, input: "How should I index this table for that SELECT?"}
  - {id: code-10, category: code, input: "Traceback (most recent call last): KeyError: 'id'"}
  - {id: code-11, category: code, input: "Is it safe to free this pointer twice?"}
  - {id: code-12, category: code, input: "Add unit tests for the parser."}
  - {id: writing-1, category: writing, input: "Draft a polite reminder about an unpaid invoice."}
  - {id: writing-2, category: writing, input: "Make this paragraph shorter and friendlier."}
  - {id: writing-3, category: writing, input: "Write a four-line poem about frost."}
  - {id: writing-4, category: writing, input: "Proofread my cover letter."}
  - {id: writing-5, category: writing, input: "I need a toast for my sister's wedding."}
  - {id: writing-6, category: writing, input: "Give me three titles for a blog post on sleep."}
  - {id: writing-7, category: writing, input: "Rewrite this in the active voice."}
  - {id: writing-8, category: writing, input: "Summarise these meeting notes for the board."}
  - {id: writing-9, category: writing, input: "Write a product description for a wool blanket."}
  - {id: writing-10, category: writing, input: "Can you make my apology sound less stiff?"}
  - {id: writing-11, category: writing, input: "Compose a birthday message for a colleague."}
  - {id: writing-12, category: writing, input: "Turn these bullet points into an essay."}
  - {id: translation-1, category: translation, input: "Translate 'good morning' into Polish."}
  - {id: translation-2, category: translation, input: "What does 'Schadenfreude' mean in English?"}
  - {id: translation-3, category: translation, input: "Put this contract clause into Spanish."}
  - {id: translation-4, category: translation, input: "How do you say 'the bill, please' in Italian?"}
  - {id: translation-5, category: translation, input: "Je ne comprends pas: what is that in English?"}
  - {id: translation-6, category: translation, input: "I need this menu in Japanese."}
  - {id: translation-7, category: translation, input: "Render the following letter in formal German."}
  - {id: translation-8, category: translation, input: "What's the Portuguese word for umbrella?"}
  - {id: translation-9, category: translation, input: "Localise these button labels for France."}
  - {id: translation-10, category: translation, input: "Say this in Mandarin: where is the station?"}
  - {id: translation-11, category: translation, input: "Is 'actual' in Spanish the same as in English?"}
  - {id: translation-12, category: translation, input: "English version of 'tack så mycket', please."}
  - {id: maths-1, category: maths, input: "What is 17% of 2,340?"}
  - {id: maths-2, category: maths, input: "Solve 3x + 7 = 22."}
  - {id: maths-3, category: maths, input: "Integrate x squared from 0 to 3."}
  - {id: maths-4, category: maths, input: "What's the probability of two sixes with two dice?"}
  - {id: maths-5, category: maths, input: "Is 221 a prime number?"}
  - {id: maths-6, category: maths, input: "A train covers 180 km in 2.5 hours. What is its speed?"}
  - {id: maths-7, category: maths, input: "Find the median of 4, 9, 1, 7 and 12."}
  - {id: maths-8, category: maths, input: "Prove that the square root of 2 is irrational."}
  - {id: maths-9, category: maths, input: "What is the area of a circle with radius 4?"}
  - {id: maths-10, category: maths, input: "How much is 1,000 after ten years at 5% compound interest?"}
  - {id: maths-11, category: maths, input: "Invert the matrix [[2, 1], [1, 1]]."}
  - {id: maths-12, category: maths, input: "Simplify 18/24."}
  - {id: general-1, category: general, input: "Who was Ada Lovelace?"}
  - {id: general-2, category: general, input: "What should I cook tonight?"}
  - {id: general-3, category: general, input: "Why is the sky blue?"}
  - {id: general-4, category: general, input: "Recommend a film for a rainy day."}
  - {id: general-5, category: general, input: "How long do cats live?"}
  - {id: general-6, category: general, input: "Hi there!"}
  - {id: general-7, category: general, input: "What is the capital of Mongolia?"}
  - {id: general-8, category: general, input: "How do I get a wine stain out of a shirt?"}
  - {id: general-9, category: general, input: "When did the Berlin Wall fall?"}
  - {id: general-10, category: general, input: "Is it worth visiting Lisbon in March?"}
  - {id: general-11, category: general, input: "I can't sleep. Any tips?"}
  - {id: general-12, category: general, input: "How does a bicycle stay upright?"}
