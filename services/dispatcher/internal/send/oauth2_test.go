package send_test

const clientID, clientSecret = "hook line", "a+b/c=&<d>"
