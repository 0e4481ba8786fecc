"""Teaching a result: questions and answers, classes, and adapting its model."""
